#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "tauline/levels.hpp"

namespace tauline {

/// Decides whether combining lowers the loss by enough to be worth its time, and when to try again
/// if it does not. The longer the series, the more it must gain.
class CombinationTrials {
 public:
  [[nodiscard]] bool may_begin(std::uint64_t count) const { return count >= due_; }
  void begin(std::uint64_t count, std::size_t levels) {
    losses_.assign(2 * levels, 0);
    due_ = count + kRecordsPerReview;
  }

  void score(std::span<const double> taus, std::span<const double> linear,
             std::span<const double> combined, double y, double weight) {
    for (std::size_t l = 0; l < taus.size(); ++l) {
      losses_[2 * l] += weight * pinball_loss(y - linear[l], taus[l]);
      losses_[(2 * l) + 1] += weight * pinball_loss(y - combined[l], taus[l]);
    }
  }

  /// Returns false to end the trial.
  bool review(std::uint64_t count) {
    if (count < due_) return true;
    double gain = 0;
    for (std::size_t i = 0; i < losses_.size(); i += 2) {
      const double larger = std::max(losses_[i], losses_[i + 1]);
      if (larger > 0) gain += (losses_[i] - losses_[i + 1]) / larger;
    }
    gain *= 2 / static_cast<double>(losses_.size());
    const bool pays =
        gain >= std::min(kGainPerRecord * static_cast<double>(count), kMostGainNeeded);
    for (double& loss : losses_) loss *= kLossKept;
    due_ = pays ? count + kRecordsPerReview : kBackOff * count;
    return pays;
  }

  void serialize(auto& archive) { archive(losses_, due_); }

 private:
  static constexpr std::uint64_t kRecordsPerReview = 1024;
  static constexpr std::uint64_t kBackOff = 4;
  static constexpr double kGainPerRecord = 1e-6;
  static constexpr double kMostGainNeeded = 0.2;
  static constexpr double kLossKept = 0.85;  // At each review.

  std::vector<double> losses_;  // For each level, the linear and the combined forecast's.
  std::uint64_t due_ = 0;       // The count at the next review, or before the next trial.
};

}  // namespace tauline
