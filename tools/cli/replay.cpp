#include <fcntl.h>

#include "backend/forecast_sink.hpp"
#include "backend/rejection_sink.hpp"
#include "cli/commands.hpp"
#include "cli/outputs.hpp"
#include "cli/printing.hpp"
#include "cli/reading.hpp"
#include "cli/replay_sinks.hpp"
#include "formats/splitter.hpp"
#include "report/json.hpp"
#include "server/page.hpp"
#include "sources/file_positions.hpp"
#include "sources/time_order.hpp"
#include "storage/state_file.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"

namespace tauline::cli {
namespace {

/// `files` gets the positions of a resumed state.
Engine start_engine(const Arguments& arguments, sources::FilePositions& files) {
  EngineOptions options = arguments.engine;
  options.history = !arguments.report.empty();
  options.forecasts = !arguments.forecasts.empty();
  const bool from_log =
      arguments.resume.empty() && std::filesystem::is_directory(arguments.files[0]);
  Engine engine(model_of(arguments, from_log ? arguments.files[0] : arguments.resume), options);
  if (arguments.resume.empty()) return engine;
  storage::StoredState resumed = storage::read_state(arguments.resume, {});
  files.load(resumed.header);
  try {
    resumed.engine.reconfigure(engine.model(), options);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("--resume {}: {}", arguments.resume, error.what()));
  }
  return std::move(resumed.engine);
}

void save_state(const Engine& engine, const sources::FilePositions& files,
                const std::string& path) {
  v1::StateHeader header;
  files.store_in(header);
  storage::write_state(path, engine, std::move(header));
}

sources::ReadOptions read_options(const Arguments& arguments, const Engine& engine,
                                  const sources::FilePositions& files) {
  sources::ReadOptions options = arguments.reading;
  options.columns = column_names(engine.inputs());
  options.time = engine.model().time;
  if (!arguments.save.empty() || !arguments.resume.empty())
    options.position_of = [files](const std::string& file) { return files.find(file); };
  return options;
}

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

void apply_files(Reading& reading, const Engine& engine, backend::Driver& driver) {
  const Plan plan(engine.model());
  std::optional<sources::TimeSorter> sorter;
  if (reading.out_of_order(engine)) sorter.emplace(plan);
  reading.each_file([&](const std::string& name, sources::Source& source) {
    driver.run(source, name, Reading::control(), [&sorter](sources::FrameInFlight& frame) {
      if (sorter) sorter->take_rows(frame);
    });
  });
  while (const auto frame = sorter ? sorter->next() : nullptr) driver.apply({frame});
  driver.flush();
  reading.hide_progress();
}

InputError nothing_accepted(std::uint64_t rejected) {
  return InputError(rejected == 0 ? "the input holds no records"
                                  : fmt::format("none of the {} records was accepted", rejected));
}

void run_replay(const Arguments& arguments) {
  sources::FilePositions files;
  Engine engine = start_engine(arguments, files);
  Reading reading(arguments.files, read_options(arguments, engine, files), arguments.anew);
  Printer printer(arguments.output);
  // Forecasts on standard output are the whole result.
  const bool prints = arguments.forecasts != "-";

  backend::ForecastSink forecasts(engine, {.path = arguments.forecasts, .background = true});
  StrictSink strict;
  backend::RejectionSink rejections;
  TerminalSink terminal(reading, prints ? &printer : nullptr);
  PositionSink positions(files);
  backend::Driver driver(engine);
  if (!arguments.forecasts.empty()) driver.add_sink(forecasts);
  if (arguments.engine.strict) driver.add_sink(strict);
  driver.add_sink(rejections);
  driver.add_sink(terminal);
  driver.add_sink(positions);
  apply_files(reading, engine, driver);

  if (terminal.accepted == 0 && (terminal.rejected > 0 || arguments.resume.empty()))
    throw nothing_accepted(terminal.rejected);
  if (!arguments.save.empty()) save_state(engine, files, arguments.save);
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
  given.time_zone.clear();
  const bool has_flags = given != Model();
  if (stored.empty() || (path != stored && !std::filesystem::exists(path))) return arguments.model;
  const Model found = storage::read_model(path);
  Model model = has_flags ? arguments.model : found;
  model.max_keys = arguments.max_keys_given ? arguments.model.max_keys : found.max_keys;
  model.time_zone = arguments.model.time_zone.empty() ? found.time_zone : arguments.model.time_zone;
  return model;
}

Engine read_whole(const Arguments& arguments, const Model& model, const std::string& path) {
  EngineOptions options = arguments.engine;
  options.exact = true;
  Engine engine(model, options);
  Reading reading({path}, read_options(arguments, engine, {}));
  StrictSink strict;
  backend::RejectionSink rejections;
  TerminalSink terminal(reading, nullptr);
  {
    backend::Driver driver(engine);
    if (options.strict) driver.add_sink(strict);
    driver.add_sink(rejections);
    driver.add_sink(terminal);
    apply_files(reading, engine, driver);
  }
  if (terminal.accepted == 0) throw nothing_accepted(terminal.rejected).in(path);
  return engine;
}

void replay(const Arguments& arguments) {
  check_outputs(arguments);
  run_replay(arguments);
}

void merge(const Arguments& arguments) {
  check_output("--save", arguments.save, {});
  sources::FilePositions files;
  const auto load = [&](const std::string& file) {
    storage::StoredState state = storage::read_state(file, arguments.engine);
    files.load(state.header);
    return std::move(state.engine);
  };
  Engine engine = load(arguments.files[0]);
  for (const std::string& file : std::span(arguments.files).subspan(1)) {
    try {
      engine.merge(load(file));
    } catch (const std::invalid_argument& error) {
      throw InputError(
          fmt::format("cannot merge {} and {}: {}", arguments.files[0], file, error.what()));
    }
  }
  if (!arguments.save.empty()) save_state(engine, files, arguments.save);
  Printer(arguments.output).finish(engine);
}

}  // namespace tauline::cli
