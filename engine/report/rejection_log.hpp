#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "tauline/batch.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::report {

/// Such as "data.csv: line 7: 'y' has no value (missing_value)".
[[nodiscard]] std::string describe(std::string_view source, const Rejection& rejection);

/// Reports bad records on standard error: the first ten, and from then on one a second.
class RejectionLog {
 public:
  void report(std::string_view source, std::uint64_t line, const Rejection& rejection);
  void report(std::string_view source, const Rejection& rejection) {
    report(source, rejection.line, rejection);
  }
  void report(std::string_view source, const v1::Rejection& rejection);
  /// Counts records whose details are not known.
  void skip(std::uint64_t count) { unshown_ += count; }
  /// Says how many were not shown since the last that was.
  void flush();

 private:
  /// Counts the record as not shown if it is not its turn.
  bool take_turn();

  std::uint64_t shown_ = 0;
  std::uint64_t unshown_ = 0;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace tauline::report
