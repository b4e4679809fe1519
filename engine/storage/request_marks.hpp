#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "tauline/v1/ingest.pb.h"
#include "tauline/v1/state.pb.h"

namespace tauline::storage {

/// The last HTTP requests that were applied, with their replies, so that a retry is not counted
/// twice. Their frames have a reserved kind of producer name, which takes them through the log and
/// a cluster's broker. They are kept apart from Producers, which they would crowd out.
class RequestMarks {
 public:
  static constexpr std::size_t kMostRemembered = 65536;

  /// Of each kind: requests with a key, and those known by their content alone.
  explicit RequestMarks(std::size_t capacity = kMostRemembered) : capacity_(capacity) {}
  void restore(const v1::StateHeader& header);
  void store_in(v1::StateHeader& header) const;

  /// Stands for a request's body and the parameters that decide how it is read.
  [[nodiscard]] static std::string digest(std::string_view body, std::string_view parameters);
  /// Names the frame as part `index` of a request. `key` is the idempotency key, or empty.
  static void name(v1::Frame& frame, std::string_view key, std::string_view digest,
                   std::size_t index);
  /// Whether the frame was named so.
  [[nodiscard]] static bool covers(const v1::Frame& frame);

  [[nodiscard]] bool is_new(const v1::Frame& frame) const;
  /// Whether the frame's key has come with other content.
  [[nodiscard]] bool conflicts(const v1::Frame& frame) const;
  void note(const v1::Frame& frame);
  /// Keeps the reply, with only its first rejection.
  void note(const v1::Frame& frame, v1::Reply reply);
  /// What the frame got the first time.
  [[nodiscard]] v1::Reply reply_to(const v1::Frame& frame) const;

 private:
  struct Mark {
    std::uint64_t sequence = 0;
    std::string reply;
  };
  using Marks = std::map<std::string, Mark>;

  Mark& mark_for(const std::string& name);

  std::size_t capacity_;
  Marks marks_;
  std::array<std::deque<Marks::iterator>, 2> order_;  // By kind, oldest first.
};

}  // namespace tauline::storage
