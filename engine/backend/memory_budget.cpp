#include "backend/memory_budget.hpp"

#include <malloc.h>

#include <algorithm>

#include "formula/plan.hpp"
#include "tauline/baseline.hpp"
#include "tauline/row_sample.hpp"

namespace tauline::backend {
namespace {

// This many keys reserve their mature size. Among more, most are quiet, and each reserves less.
constexpr std::uint64_t kBusyKeys = 4096;
constexpr std::uint64_t kQuietKeyBytes = 32'000;
// The rest of the budget is for snapshots, checkpoints and buffers.
constexpr double kShareForKeys = 0.75;
// Of a limit of the system. The rest is for finishing a step and writing a checkpoint.
constexpr double kUsableShare = 0.8;
constexpr std::chrono::milliseconds kMeasureEvery(5);
constexpr std::chrono::seconds kTrimEvery(1);

std::uint64_t part_of(std::uint64_t bytes, double share) {
  return static_cast<std::uint64_t>(static_cast<double>(bytes) * share);
}

std::uint64_t less_or_zero(std::uint64_t from, std::uint64_t taken) {
  return from - std::min(from, taken);
}

/// An estimate for a key whose samples are full.
std::uint64_t mature_key_bytes(const Model& model) {
  constexpr std::uint64_t kFixedBytes = 96'000;  // The sketch, the forecaster and the history.
  const Plan plan(model);
  const std::size_t predictors = plan.terms.size();
  const std::uint64_t rows =
      predictors == 0 ? 0 : RowSample(predictors, plan.model.taus).capacity() * 5 / 4;
  // The steps of a sliding window share its records, so they seldom all fill their samples.
  const std::uint64_t panes = plan.windowed() ? 3 : 1;
  // Seasons, lags by time and a horizon each keep recent records.
  constexpr std::uint64_t kRecentBytes = 100'000;
  const std::uint64_t recent = (plan.time ? 1 : 0) + (plan.longest_time_lag.count() > 0 ? 1 : 0) +
                               (model.horizon.count() > 0 ? 5 : 0);
  const std::uint64_t baseline_rows = plan.time || plan.windowed() ? Baseline::kRowsKept : 0;
  return (panes * kFixedBytes) +
         (((panes * rows) + baseline_rows) * sizeof(double) * (predictors + 3)) +
         (recent * kRecentBytes) + (plan.longest_lag * sizeof(double));
}

}  // namespace

MemoryBudget::Account::Account(const Model& model) {
  MemoryBudget& budget = of_process();
  const Entry entry{mature_key_bytes(model)};
  const std::scoped_lock lock(budget.mutex_);
  entry_ = budget.entries_.insert(budget.entries_.end(), entry);
}

MemoryBudget::Account::~Account() {
  const std::scoped_lock lock(of_process().mutex_);
  of_process().entries_.erase(entry_);
}

void MemoryBudget::Account::set_keys(std::uint64_t keys) {
  const std::scoped_lock lock(of_process().mutex_);
  entry_->keys = keys;
}

std::uint64_t MemoryBudget::Account::room_for_keys(bool shared) const {
  MemoryBudget& budget = of_process();
  const std::scoped_lock lock(budget.mutex_);
  budget.measure();
  const std::uint64_t sharers = shared ? budget.entries_.size() : 1;
  return (budget.room_for(*entry_) + sharers - 1) / sharers;
}

MemoryBudget& MemoryBudget::of_process() {
  static MemoryBudget budget;
  return budget;
}

MemoryBudget::MemoryBudget()
    : limit_(std::min({limits_.resident, less_or_zero(limits_.mapped, memory_use().mapped),
                       less_or_zero(limits_.data, memory_use().data)})),
      budget_(limit_ / 2) {
  // Each further arena would map 64 MB of a limited address space, whether it is used or not.
  if (limits_.mapped != UINT64_MAX) mallopt(M_ARENA_MAX, 1);
}

void MemoryBudget::set_budget(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  budget_ = bytes > 0 ? bytes : limit_ / 2;
}

std::uint64_t MemoryBudget::budget() {
  const std::scoped_lock lock(mutex_);
  return budget_;
}

MemoryBudget::Status MemoryBudget::status() {
  const std::scoped_lock lock(mutex_);
  measure();
  const bool full =
      std::ranges::any_of(entries_, [this](const Entry& entry) { return room_for(entry) == 0; });
  return {budget_, use_.resident, reserved(), full, exhausted()};
}

bool MemoryBudget::fits_snapshot(std::uint64_t keys) {
  constexpr std::uint64_t kBytesPerKey = 4000;
  constexpr double kShare = 0.95;
  const std::scoped_lock lock(mutex_);
  measure();
  return !would_pass(kShare, keys * kBytesPerKey);
}

void MemoryBudget::release_free_memory() {
  const std::scoped_lock lock(mutex_);
  trim();
}

void MemoryBudget::measure() {
  const auto now = SteadyClock::now();
  if (now - measured_ < kMeasureEvery) return;
  measured_ = now;
  const std::uint64_t before = use_.resident;
  use_ = memory_use();
  // What has become resident may have come from the heap's free space.
  free_in_heap_ = less_or_zero(free_in_heap_, less_or_zero(use_.resident, before));
  if (now >= next_trim_ && (use_.resident >= budget_ || exhausted())) trim();
}

void MemoryBudget::trim() {
  const auto start = SteadyClock::now();
  malloc_trim(0);
  free_in_heap_ = mallinfo2().fordblks;
  use_ = memory_use();
  measured_ = SteadyClock::now();
  // Walking a large heap is slow, so it may take only a small share of the time.
  next_trim_ = measured_ + kTrimEvery + 20 * (measured_ - start);
}

std::uint64_t MemoryBudget::keys() const {
  std::uint64_t all = 0;
  for (const Entry& entry : entries_) all += entry.keys;
  return all;
}

std::uint64_t MemoryBudget::reserved() const {
  std::uint64_t if_all_busy = 0;
  for (const Entry& entry : entries_) if_all_busy += entry.keys * entry.mature_key_bytes;
  const std::uint64_t all = keys();
  if (all <= kBusyKeys) return if_all_busy;
  return (if_all_busy / all * kBusyKeys) + ((all - kBusyKeys) * kQuietKeyBytes);
}

std::uint64_t MemoryBudget::room_for(const Entry& entry) const {
  if (exhausted()) return 0;
  const std::uint64_t unreserved = less_or_zero(part_of(budget_, kShareForKeys), reserved());
  const std::uint64_t busy = less_or_zero(kBusyKeys, keys());
  const std::uint64_t by_reservation =
      unreserved < busy * entry.mature_key_bytes
          ? unreserved / entry.mature_key_bytes
          : busy + ((unreserved - (busy * entry.mature_key_bytes)) / kQuietKeyBytes);
  return std::min(by_reservation, less_or_zero(budget_, use_.resident) / kQuietKeyBytes);
}

bool MemoryBudget::exhausted() const { return would_pass(kUsableShare, 0); }

bool MemoryBudget::would_pass(double share, std::uint64_t more) const {
  return use_.resident + more > part_of(limits_.resident, share) ||
         less_or_zero(use_.mapped, free_in_heap_) + more > part_of(limits_.mapped, share) ||
         less_or_zero(use_.data, free_in_heap_) + more > part_of(limits_.data, share);
}

}  // namespace tauline::backend
