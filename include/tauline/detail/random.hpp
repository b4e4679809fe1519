#pragma once

#include <cstdint>

namespace tauline::detail {

/// SplitMix64. The state is one counter, so draws repeat across runs, saves and machines.
class Random {
 public:
  std::uint64_t next() {
    std::uint64_t bits = (state_ += 0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }

  /// Strictly between 0 and 1.
  double uniform() {
    return (static_cast<double>(static_cast<std::int64_t>(next() >> 12U)) + 0.5) * 0x1p-52;
  }

  bool operator==(const Random&) const = default;
  void serialize(auto& archive) { archive(state_); }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace tauline::detail
