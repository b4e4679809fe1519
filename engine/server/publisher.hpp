#pragma once

#include <cstdint>
#include <memory>

#include "backend/backend.hpp"
#include "server/asio.hpp"

namespace tauline::server {

/// Takes snapshots while anyone is listening, one at a time, and keeps only the newest.
class Publisher {
 public:
  struct Publication {
    std::shared_ptr<const report::Report> report;
    std::string bytes;  ///< As on the snapshot socket, if a subscription wanted them.
  };

  /// Asks for a snapshot at once, and keeps them coming for as long as it lives.
  class Subscription {
   public:
    enum class Form : std::uint8_t { kReport, kBytes };
    explicit Subscription(Publisher& publisher, Form form = Form::kReport);
    Subscription(const Subscription&) = delete;
    Subscription(Subscription&&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    Subscription& operator=(Subscription&&) = delete;
    ~Subscription();

    /// The newest snapshot begun since the last call, skipping any between. Null after the last.
    asio::awaitable<std::shared_ptr<const Publication>> next();

   private:
    Publisher* publisher_;
    Form form_;
    std::uint64_t seen_;
  };

  Publisher(const asio::any_io_executor& executor, backend::Backend& backend, Duration interval);

  /// Publishes the last snapshot.
  Task finish();

 private:
  Task run();
  Task publish(bool last);

  asio::any_io_executor executor_;
  backend::Backend* backend_;
  Duration interval_;
  asio::steady_timer timer_;
  Event changed_;
  std::size_t subscribers_ = 0;
  std::size_t wanting_bytes_ = 0;
  std::uint64_t started_ = 0;  // Snapshots begun; the newest finished one is `published_`.
  std::uint64_t published_ = 0;
  std::shared_ptr<const Publication> newest_;
  bool wanted_now_ = false;
  bool stopping_ = false;
  bool finished_ = false;
};

}  // namespace tauline::server
