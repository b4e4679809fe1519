#include "backend/forecast_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "report/forecast_csv.hpp"

namespace tauline::backend {

ForecastSink::ForecastSink(const Engine& engine, Options options)
    : plan_(engine.model()), threads_(engine.options().threads), options_(std::move(options)) {}

void ForecastSink::open() {
  file_ = options_.path == "-"
              ? File(STDOUT_FILENO, "standard output")
              : File(options_.path, O_WRONLY | O_CREAT | (options_.append ? O_APPEND : O_TRUNC));
  if (!options_.append || file_.size() == 0) file_.write(report::forecast_header(plan_));
}

void ForecastSink::take(const sources::Frames& frames) {
  if (!options_.background || threads_ == 1) return write(frames);
  writing_.drain();
  writing_.add([this, frames] { write(frames); });
}

void ForecastSink::write(const sources::Frames& frames) {
  for (const auto& frame : frames) {
    if (frame->outcome.forecasts.rows.empty()) continue;
    if (file_.descriptor() < 0) open();
    rows_.clear();
    report::append_forecasts(plan_, frame->batch, frame->outcome.forecasts, threads_, rows_);
    file_.write(rows_);
  }
}

}  // namespace tauline::backend
