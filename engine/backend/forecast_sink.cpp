#include "backend/forecast_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "report/forecast_csv.hpp"
#include "tauline/error.hpp"

namespace tauline::backend {

File open_for_forecasts(const std::filesystem::path& path, int flags) {
  File file(path, flags);
  if (!S_ISREG(file.status().st_mode) || file.try_lock()) return file;
  throw InputError("--forecasts: " + path.string() + " is in use by another run");
}

ForecastSink::ForecastSink(const Engine& engine, Options options)
    : plan_(engine.model()), threads_(engine.options().threads), options_(std::move(options)) {}

void ForecastSink::open() {
  if (options_.path == "-") {
    file_ = File(STDOUT_FILENO, "standard output");
  } else {
    file_ = open_for_forecasts(options_.path, O_WRONLY | O_CREAT);
    if (file_.size() > 0) file_.truncate(0);
  }
  file_.write(report::forecast_header(plan_));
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
