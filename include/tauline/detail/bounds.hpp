#pragma once

#include <cstdint>
#include <limits>

namespace tauline::detail {

/// The largest value so far, and the evidence that no later one will pass it. A lower bound is
/// one of these on negated values.
class UpperBound {
 public:
  /// Only values from largest() up matter. `record` is the value's place in the stream, and
  /// `expected_beyond` says that its forecast lay far above largest().
  void add(double value, std::uint64_t record, bool expected_beyond) {
    if (value < largest_) return;
    if (value > largest_) {
      if (repeats_ >= repeats_needed_) repeats_needed_ *= 2;
      largest_ = value;
      since_ = record;
      repeats_ = 0;
      censors_ = false;
    } else {
      ++repeats_;
      censors_ = censors_ || expected_beyond;
    }
  }

  [[nodiscard]] double largest() const { return largest_; }
  /// Whether the bound has held where the predictors pointed far beyond it.
  [[nodiscard]] bool censors() const { return censors_; }
  /// Zero if no value has been positive, and otherwise the largest double.
  [[nodiscard]] double sign_limit() const { return largest_ <= 0 ? 0 : kNone; }
  /// The largest value if it has recurred, or has stood for `patience` records. Else sign_limit().
  [[nodiscard]] double limit(std::uint64_t record, double patience) const {
    const bool kept = repeats_ >= repeats_needed_ ||
                      static_cast<double>(record) >= static_cast<double>(since_) + patience;
    return kept ? largest_ : sign_limit();
  }

  bool operator==(const UpperBound&) const = default;
  void serialize(auto& archive) { archive(largest_, since_, repeats_, repeats_needed_, censors_); }

 private:
  static constexpr double kNone = std::numeric_limits<double>::max();

  double largest_ = -kNone;
  std::uint64_t since_ = 0;
  std::uint64_t repeats_ = 0;
  std::uint64_t repeats_needed_ = 2;  // Doubles when a limit is broken, as by a rising counter.
  bool censors_ = false;
};

/// The limits that y has always kept, such as 0 for a count and 100 for a percentage.
struct Bounds {
  void add(double y) {
    upper.add(y, records, false);
    lower.add(-y, records++, false);
  }
  /// With predictors, the range of y so far may only reflect theirs.
  void add_predictors() { patience = Bounds().patience; }
  [[nodiscard]] bool has_predictors() const { return patience == Bounds().patience; }
  [[nodiscard]] double lowest() const { return 0 - lower.limit(records, patience); }
  [[nodiscard]] double highest() const { return upper.limit(records, patience); }

  bool operator==(const Bounds&) const = default;
  void serialize(auto& archive) { archive(upper, lower, records, patience); }

  UpperBound upper;
  UpperBound lower;  // Of -y.
  std::uint64_t records = 0;
  /// The records after which an extreme that has not recurred is a limit too.
  double patience = std::numeric_limits<double>::max();
};

}  // namespace tauline::detail
