#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "net/station.hpp"

namespace tauline::net {

/// The frames that wait for an engine, decoded on the shared threads meanwhile. Any thread may
/// push; one takes.
class Inbox {
 public:
  struct Letter {
    Station::Delivery delivery;
    Batch batch;
    std::string error;  ///< Why there is no batch.
    std::size_t bytes = 0;
    std::atomic_flag claimed;
    std::atomic_flag decoded;
  };

  Inbox(std::vector<Input> inputs, std::size_t threads)
      : inputs_(std::make_shared<std::vector<Input>>(std::move(inputs))), threads_(threads) {}

  /// Returns the letter's number.
  std::uint64_t push(Station::Delivery delivery);
  /// That letter and those after it until they hold this many values; none if it has been taken.
  [[nodiscard]] std::vector<std::shared_ptr<Letter>> take(std::uint64_t number, std::size_t values);
  /// Whether less is waiting than the last take() had room for.
  [[nodiscard]] bool hungry() const { return bytes_ < wanted_bytes_; }

 private:
  std::shared_ptr<Letter> pop();
  std::shared_ptr<Letter> first_unclaimed();

  std::shared_ptr<const std::vector<Input>> inputs_;
  std::size_t threads_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Letter>> letters_;
  std::uint64_t pushed_ = 0;
  std::uint64_t taken_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::size_t> wanted_bytes_ = 0;
};

}  // namespace tauline::net
