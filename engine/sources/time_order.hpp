#pragma once

#include <deque>
#include <string>

#include "formula/plan.hpp"
#include "sources/decode_queue.hpp"
#include "sources/external_sorter.hpp"
#include "sources/source.hpp"

// Finished files need not be in the order of time, although windows and half-lives expect it.
namespace tauline::sources {

/// Whether the model could lose records that are out of order, and has not asked for that.
[[nodiscard]] bool needs_time_order(const Plan& plan);

/// Reads only the times of some sources, to tell whether any record is too far behind an earlier
/// one.
class OrderCheck {
 public:
  OrderCheck(const Plan& plan, std::size_t threads) : plan_(&plan), threads_(threads) {}

  /// Returns false at the first such record. It ends at a fault, which the real reading reports.
  [[nodiscard]] bool holds_through(Source& source);

 private:
  const Plan* plan_;
  std::size_t threads_;
  std::int64_t newest_ = Batch::kNoTime;
  std::int64_t oldest_allowed_ = Batch::kNoTime;
};

/// Takes decoded records, and gives them back in the order of time, in bounded memory.
class TimeSorter {
 public:
  static constexpr std::size_t kDefaultMemory = 64U << 20U;

  explicit TimeSorter(const Plan& plan, std::size_t memory = kDefaultMemory)
      : plan_(&plan), sorter_(memory) {}

  /// Takes the rows out of the frame's batch, and leaves its rejections.
  void take_rows(FrameInFlight& frame);
  /// Null at the end. The frame's origins view this sorter.
  [[nodiscard]] std::shared_ptr<FrameInFlight> next();

 private:
  const Plan* plan_;
  ExternalSorter sorter_;
  std::deque<std::string> sources_;
  bool has_multiplicities_ = false;
};

}  // namespace tauline::sources
