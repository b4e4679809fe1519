#pragma once

#include <filesystem>
#include <string>

#include "backend/driver.hpp"
#include "formula/plan.hpp"
#include "util/file.hpp"
#include "util/serial_queue.hpp"

namespace tauline::backend {

/// Writes each record's forecast as a row of CSV.
class ForecastSink : public Sink {
 public:
  struct Options {
    std::filesystem::path path;  ///< "-" for standard output.
    bool append = false;
    /// Spells the rows while the next records are learned, which takes about as long.
    bool background = false;
  };

  ForecastSink(const Engine& engine, Options options);

  /// Unless this is called, the file is opened for the first row. A run that fails before then
  /// leaves an older file whole.
  void open();
  void take(const sources::Frames& frames) override;
  void flush() override { writing_.drain(); }

 private:
  void write(const sources::Frames& frames);

  Plan plan_;
  std::size_t threads_;
  Options options_;
  File file_;
  std::string rows_;
  SerialQueue writing_;
};

}  // namespace tauline::backend
