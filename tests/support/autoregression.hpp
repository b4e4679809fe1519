#pragma once

#include <cmath>

#include "support/data.hpp"

namespace tauline::test {

/// Standard normal values, each with a given correlation to the last.
class Autoregression {
 public:
  Autoregression(double correlation, Dice& dice)
      : correlation_(correlation), dice_(&dice), value_(dice.normal()) {}

  double next() {
    const double fresh = std::sqrt(1 - (correlation_ * correlation_)) * dice_->normal();
    return value_ = (correlation_ * value_) + fresh;
  }

 private:
  double correlation_;
  Dice* dice_;
  double value_;
};

}  // namespace tauline::test
