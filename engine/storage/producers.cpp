#include "storage/producers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tauline/error.hpp"

namespace tauline::storage {
namespace {

constexpr std::size_t kLongestName = 64;

}  // namespace

Producers::Producers(const v1::StateHeader& header) {
  files_.load(header);
  for (const v1::ProducerMark& mark : header.producers()) {
    marks_[mark.producer()] = {mark.sequence(), mark.heard()};
    heard_ = std::max(heard_, mark.heard());
  }
}

void Producers::store_in(v1::StateHeader& header) const {
  files_.store_in(header);
  for (const auto& [producer, mark] : marks_) {
    v1::ProducerMark& stored = *header.add_producers();
    stored.set_producer(producer);
    stored.set_sequence(mark.sequence);
    stored.set_heard(mark.heard);
  }
}

void Producers::check_name(const v1::Frame& frame) {
  if (frame.producer().size() > kLongestName || frame.sequence() == 0) {
    throw InputError("a producer's name has at most 64 bytes, and its frames count from 1");
  }
}

bool Producers::is_new(const v1::Frame& frame, bool may_skip) const {
  if (frame.producer().empty()) return true;
  check_name(frame);
  const auto found = marks_.find(frame.producer());
  const std::uint64_t applied = found == marks_.end() ? 0 : found->second.sequence;
  if (may_skip || frame.sequence() <= applied + 1) return frame.sequence() > applied;
  throw InputError(fmt::format(
      "frame {} follows frame {} of this producer; was the server restarted without --state?",
      frame.sequence(), applied));
}

void Producers::note(const v1::Frame& frame) {
  files_.note(frame.position());
  if (frame.producer().empty()) return;
  marks_[frame.producer()] = {frame.sequence(), ++heard_};
  if (marks_.size() <= 2 * kMostRemembered) return;
  std::vector<std::uint64_t> times;
  times.reserve(marks_.size());
  for (const auto& [producer, mark] : marks_) times.push_back(mark.heard);
  std::ranges::sort(times, std::greater());
  std::erase_if(marks_,
                [&](const auto& entry) { return entry.second.heard <= times[kMostRemembered]; });
}

}  // namespace tauline::storage
