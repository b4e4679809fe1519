#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "estimators/combination/combination.hpp"
#include "tauline/detail/random.hpp"

namespace tauline {

/// Holds records back from the learners until they are a horizon old. If more than kCapacity would
/// wait, it keeps a random share of them.
class HorizonQueue {
 public:
  static constexpr std::size_t kCapacity = 512;

  struct Record {
    std::int64_t time = 0;
    std::vector<double> x;
    double y = 0;
    double weight = 1;
    detail::Combination::Forecast forecast;  ///< Without levels if there was none.
    double priority = 0;
    void serialize(auto& archive) { archive(time, x, y, weight, forecast, priority); }
  };

  void add(Record record);
  /// Hands on the records that a forecast for this time may use, oldest first. Returns false if
  /// later ones were handed on before, as happens when a record comes late.
  bool release(std::int64_t time, std::int64_t horizon,
               const std::function<void(const Record&)>& take);
  /// Appends a predictor that has been zero so far.
  void widen();

  [[nodiscard]] std::span<const Record> waiting() const {
    return std::span(records_).subspan(first_);
  }

  void serialize(auto& archive) {
    archive(records_, first_, released_until_, lateness_, share_, random_);
  }

 private:
  std::vector<Record> records_;  // In the order of time. Those before `first_` are gone.
  std::size_t first_ = 0;
  std::int64_t released_until_ = std::numeric_limits<std::int64_t>::min();
  std::int64_t lateness_ = 0;  // Records wait this much longer, for the sake of late ones.
  double share_ = 1;           // Of the records that are kept.
  detail::Random random_;
};

}  // namespace tauline
