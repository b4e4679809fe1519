#include "backend/driver.hpp"

#include <algorithm>
#include <ranges>

#include "backend/key_limit.hpp"
#include "sources/read_ahead.hpp"

namespace tauline::backend {

void Driver::apply(const sources::Frames& frames) {
  if (frames.empty()) return;
  const auto same_limit = [](const auto& a, const auto& b) {
    return key_limit_of(a->frame) == key_limit_of(b->frame);
  };
  for (const auto& part : frames | std::views::chunk_by(same_limit)) {
    std::vector<const Batch*> batches(part.size());
    std::ranges::transform(part, batches.begin(), [](const auto& frame) { return &frame->batch; });
    std::vector<Outcome> outcomes =
        add_within(key_limit_of(part.front()->frame), *engine_, batches);
    for (auto&& [frame, outcome] : std::views::zip(part, outcomes))
      frame->outcome = std::move(outcome);
  }
  for (Sink* sink : sinks_) sink->take(frames);
}

void Driver::run(sources::Source& source, const std::string& name, sources::Control& control) try {
  sources::ReadAhead input(source, name, engine_->inputs(), engine_->options().threads, control);
  for (sources::Frames frames;
       !(frames = input.next(std::min(engine_->preferred_values(), most_values_))).empty();
       frames.clear()) {
    const auto failed =
        std::ranges::find_if(frames, [](const auto& frame) { return frame->failure != nullptr; });
    apply({frames.begin(), failed});
    if (failed != frames.end()) std::rethrow_exception((*failed)->failure);
  }
} catch (...) {
  flush();
  throw;
}

void Driver::flush() {
  for (Sink* sink : sinks_) sink->flush();
}

}  // namespace tauline::backend
