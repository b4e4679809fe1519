#pragma once

#include "cli/commands.hpp"
#include "tauline/v1/snapshot.pb.h"

namespace tauline::cli {

/// Prints snapshots to standard output. Throws std::system_error if that fails.
class Printer {
 public:
  explicit Printer(Output output) : output_(output) {}

  void print(const Moment& moment);
  void print(v1::Snapshot snapshot);
  /// Prints what the engine has left at the end of its input.
  void finish(const Engine& engine);

 private:
  void print(const v1::Snapshot& totals, const auto& each_series);

  Output output_;
  bool first_ = true;
};

}  // namespace tauline::cli
