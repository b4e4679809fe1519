#include "backend/driver.hpp"

#include <algorithm>
#include <ranges>

#include "sources/read_ahead.hpp"

namespace tauline::backend {

void Driver::apply(const sources::Frames& frames) {
  if (frames.empty()) return;
  std::vector<const Batch*> batches(frames.size());
  std::ranges::transform(frames, batches.begin(), [](const auto& frame) { return &frame->batch; });
  std::vector<Outcome> outcomes = engine_->add(batches);
  for (auto&& [frame, outcome] : std::views::zip(frames, outcomes))
    frame->outcome = std::move(outcome);
  for (Sink* sink : sinks_) sink->take(frames);
}

void Driver::run(sources::Source& source, const std::string& name, sources::Control& control,
                 const std::function<void(sources::FrameInFlight&)>& prepare) try {
  sources::ReadAhead input(source, name, engine_->inputs(), engine_->options().threads, control);
  for (sources::Frames frames;
       !(frames = input.next(std::min(engine_->preferred_values(), most_values_))).empty();
       frames.clear()) {
    const auto failed =
        std::ranges::find_if(frames, [](const auto& frame) { return frame->failure != nullptr; });
    for (auto frame = frames.begin(); prepare && frame != failed; ++frame) prepare(**frame);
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
