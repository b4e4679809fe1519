#pragma once

#include <filesystem>
#include <string>

#include "backend/driver.hpp"
#include "formula/plan.hpp"
#include "util/file.hpp"
#include "util/serial_queue.hpp"

namespace tauline::backend {

/// Opens a file for forecasts, and keeps other runs from doing so. Throws InputError if one has.
[[nodiscard]] File open_for_forecasts(const std::filesystem::path& path, int flags);

/// Writes each record's forecast as a row of CSV. The file is opened for the first row, so a run
/// that fails before then leaves an older file whole.
class ForecastSink : public Sink {
 public:
  struct Options {
    std::filesystem::path path;  ///< "-" for standard output.
    /// Formats the rows while the next records are learned, which takes about as long.
    bool background = false;
  };

  ForecastSink(const Engine& engine, Options options);

  void take(const sources::Frames& frames) override;
  void flush() override { writing_.drain(); }

 private:
  void open();
  void write(const sources::Frames& frames);

  Plan plan_;
  std::size_t threads_;
  Options options_;
  File file_;
  std::string rows_;
  SerialQueue writing_;
};

}  // namespace tauline::backend
