#pragma once

#include <cstdint>
#include <span>

#include "series/summary.hpp"

namespace tauline {

/// The records of one step of a window, or without windows those of the whole series.
///
/// Forgetting is forward decay (Cormode and others): instead of old weights shrinking at every
/// record, new ones grow from a landmark, and only now and then is everything scaled back. Age is
/// measured in ticks, which are nanoseconds or records.
struct Pane {
  std::int64_t index = 0;
  std::int64_t landmark = 0;  ///< The tick at which a record has just its own weight.
  std::int64_t newest = 0;
  Shared<Summary> summary;

  /// Adds the run, weighted by its ticks.
  void add(const Plan& plan, const Run& run);
  /// Makes `tick`, if it is later, the landmark.
  void age_to(const Plan& plan, std::int64_t tick);
  void merge(const Plan& plan, Pane other);

  void serialize(auto& archive) { archive(index, landmark, newest, summary); }
};

/// All the panes as one, with its weights as of its newest record.
[[nodiscard]] Pane merged(const Plan& plan, std::span<const Pane> panes);

/// In ticks; 0 without forgetting.
[[nodiscard]] double half_life_of(const Plan& plan);
[[nodiscard]] std::int64_t tick_of(const Plan& plan, const Run& run, std::size_t row);

}  // namespace tauline
