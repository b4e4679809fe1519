#include <fcntl.h>

#include "backend/forecast_sink.hpp"
#include "backend/rejection_sink.hpp"
#include "cli/commands.hpp"
#include "cli/outputs.hpp"
#include "cli/printing.hpp"
#include "cli/reading.hpp"
#include "formats/splitter.hpp"
#include "report/json.hpp"
#include "report/rejection_log.hpp"
#include "server/page.hpp"
#include "storage/state_file.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/state.hpp"

namespace tauline::cli {
namespace {

Engine start_engine(const Arguments& arguments) {
  EngineOptions options = arguments.engine;
  options.history = !arguments.report.empty();
  options.forecasts = !arguments.forecasts.empty();
  const bool from_log =
      arguments.resume.empty() && std::filesystem::is_directory(arguments.files[0]);
  Engine engine(model_of(arguments, from_log ? arguments.files[0] : arguments.resume), options);
  if (arguments.resume.empty()) return engine;
  Engine resumed = load(arguments.resume);
  try {
    resumed.reconfigure(engine.model(), options);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("--resume {}: {}", arguments.resume, error.what()));
  }
  return resumed;
}

sources::ReadOptions read_options(const Arguments& arguments, const Engine& engine) {
  sources::ReadOptions options = arguments.reading;
  options.columns = column_names(engine.inputs());
  options.time = engine.model().time;
  return options;
}

/// Ends the run at the first bad record.
class StrictSink : public backend::Sink {
 public:
  void take(const sources::Frames& frames) override {
    for (const auto& frame : frames) {
      if (!frame->outcome.rejections.empty())
        throw std::runtime_error(report::describe(frame->source, frame->outcome.rejections[0]));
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

void write_report(const Engine& engine, const std::string& path) {
  constexpr std::size_t kSeriesInReport = 50;
  v1::Dashboard dashboard = report::DashboardView(engine, {.details = kSeriesInReport}).finish();
  dashboard.mutable_entries()->DeleteSubrange(dashboard.details_size(),
                                              dashboard.entries_size() - dashboard.details_size());
  std::string page(server::dashboard_page());
  page.replace(page.find(server::kReportPlaceholder), server::kReportPlaceholder.size(),
               report::to_json(dashboard));
  File(path, O_WRONLY | O_CREAT | O_TRUNC).write(page);
}

void run_replay(const Arguments& arguments) {
  Engine engine = start_engine(arguments);
  Reading reading(arguments.files, read_options(arguments, engine));
  Printer printer(arguments.output);
  // Forecasts on standard output are the whole result.
  const bool prints = arguments.forecasts != "-";

  backend::ForecastSink forecasts(engine, {.path = arguments.forecasts, .background = true});
  StrictSink strict;
  backend::RejectionSink rejections;
  TerminalSink terminal(reading, prints ? &printer : nullptr);
  backend::Driver driver(engine);
  if (!arguments.forecasts.empty()) driver.add_sink(forecasts);
  if (arguments.engine.strict) driver.add_sink(strict);
  driver.add_sink(rejections);
  driver.add_sink(terminal);
  reading.each_file([&driver](const std::string& name, sources::Source& source) {
    driver.run(source, name, Reading::control());
  });
  driver.flush();

  if (terminal.accepted == 0 && (terminal.rejected > 0 || arguments.resume.empty())) {
    throw InputError(terminal.rejected == 0
                         ? "the input holds no records"
                         : fmt::format("none of the {} records was accepted", terminal.rejected));
  }
  if (!arguments.save.empty()) save(engine, arguments.save);
  if (!arguments.report.empty()) write_report(engine, arguments.report);
  if (prints) printer.finish(engine);
}

}  // namespace

Model model_of(const Arguments& arguments, const std::string& stored) {
  const std::filesystem::path path = std::filesystem::is_directory(stored)
                                         ? storage::checkpoint_path(stored)
                                         : std::filesystem::path(stored);
  Model given = arguments.model;
  given.max_keys = Model().max_keys;
  const bool has_flags = given != Model();
  if (stored.empty() || (path != stored && !std::filesystem::exists(path))) return arguments.model;
  const Model found = storage::read_model(path);
  Model model = has_flags ? arguments.model : found;
  model.max_keys = arguments.max_keys_given ? arguments.model.max_keys : found.max_keys;
  return model;
}

void replay(const Arguments& arguments) {
  check_outputs(arguments);
  run_replay(arguments);
}

void merge(const Arguments& arguments) {
  check_output("--save", arguments.save, {});
  Engine engine = load(arguments.files[0], arguments.engine);
  for (const std::string& file : std::span(arguments.files).subspan(1)) {
    try {
      engine.merge(load(file));
    } catch (const std::invalid_argument& error) {
      throw InputError(
          fmt::format("cannot merge {} and {}: {}", arguments.files[0], file, error.what()));
    }
  }
  if (!arguments.save.empty()) save(engine, arguments.save);
  Printer(arguments.output).finish(engine);
}

}  // namespace tauline::cli
