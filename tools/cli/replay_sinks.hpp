#pragma once

#include <stdexcept>

#include "backend/driver.hpp"
#include "cli/printing.hpp"
#include "cli/reading.hpp"
#include "report/rejection_log.hpp"
#include "sources/file_positions.hpp"

namespace tauline::cli {

/// Ends the run at the first bad record.
class StrictSink : public backend::Sink {
 public:
  void take(const sources::Frames& frames) override {
    for (const auto& frame : frames) {
      if (frame->outcome.rejections.empty()) continue;
      Rejection first = frame->outcome.rejections.front();
      const auto origin = frame->origin_of(first);
      first.line = origin.line;
      throw std::runtime_error(report::describe(origin.source, first));
    }
  }
};

/// Shows progress, and prints windows as they close.
class TerminalSink : public backend::Sink {
 public:
  /// Without a printer, windows are not printed.
  TerminalSink(Reading& reading, Printer* printer) : reading_(&reading), printer_(printer) {}

  void take(const sources::Frames& frames) override {
    for (const auto& frame : frames) {
      accepted += frame->outcome.accepted;
      rejected += frame->outcome.rejections.size();
      for (const Moment& moment : frame->outcome.closed_windows) {
        reading_->hide_progress();
        if (printer_ != nullptr) printer_->print(moment);
      }
    }
    reading_->show_progress(accepted + rejected);
  }

  std::uint64_t accepted = 0;
  std::uint64_t rejected = 0;

 private:
  Reading* reading_;
  Printer* printer_;
};

/// Notes how far each file has been read.
class PositionSink : public backend::Sink {
 public:
  explicit PositionSink(sources::FilePositions& files) : files_(&files) {}

  void take(const sources::Frames& frames) override {
    for (const auto& frame : frames) files_->note(frame->frame.position());
  }

 private:
  sources::FilePositions* files_;
};

}  // namespace tauline::cli
