#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/printing.hpp"
#include "cli/reading.hpp"
#include "formats/forecast_csv.hpp"
#include "formats/json.hpp"
#include "formats/rejection_log.hpp"
#include "formats/splitter.hpp"
#include "model/parallel.hpp"
#include "net/page.hpp"
#include "sources/read_ahead.hpp"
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
    resumed.pipeline().configure_like(engine.pipeline());
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("--resume {}: {}", arguments.resume, error.what()));
  }
  return resumed;
}

sources::ReadOptions read_options(const Arguments& arguments, const Engine& engine) {
  sources::ReadOptions options = arguments.reading;
  options.columns = formats::column_names(engine.inputs());
  options.time = engine.model().time;
  return options;
}

class Replay {
 public:
  explicit Replay(const Arguments& arguments)
      : arguments_(&arguments),
        engine_(start_engine(arguments)),
        reading_(arguments.files, read_options(arguments, engine_)),
        printer_(arguments.output) {}

  void run() {
    reading_.each_file([this](const std::string& name, std::unique_ptr<sources::Source> source) {
      sources::ReadAhead batches(std::move(source), engine_.inputs(), arguments_->engine.threads,
                                 Reading::control());
      try {
        while (take(name, batches.next(engine_.pipeline().appetite()))) {
        }
      } catch (...) {
        writing_.catch_up();  // What was forecast before the fault is kept.
        throw;
      }
    });
    rejections_.flush();
    if (accepted_ == 0 && (rejected_ > 0 || arguments_->resume.empty())) {
      throw InputError(rejected_ == 0
                           ? "the input holds no records"
                           : fmt::format("none of the {} records was accepted", rejected_));
    }
    if (!arguments_->save.empty()) save(engine_, arguments_->save);
    if (!arguments_->report.empty()) write_report();
    // Forecasts on standard output are the whole result.
    if (arguments_->forecasts != "-") printer_.finish(engine_);
  }

 private:
  struct Taken {
    std::vector<std::unique_ptr<sources::Decoded>> frames;
    std::vector<Outcome> outcomes;
  };

  bool take(const std::string& name, std::vector<std::unique_ptr<sources::Decoded>> frames) {
    std::vector<const Batch*> batches;
    batches.reserve(frames.size());
    for (const auto& decoded : frames) batches.push_back(&decoded->batch);
    const auto taken =
        std::make_shared<const Taken>(Taken{std::move(frames), engine_.pipeline().add(batches)});
    writing_.catch_up();
    if (engine_.pipeline().options().forecasts && !batches.empty()) {
      const auto write = [this, taken] { write_forecasts(*taken); };
      arguments_->engine.threads > 1 ? writing_.add(write) : write();
    }
    for (const Outcome& outcome : taken->outcomes) tell(name, outcome);
    return !batches.empty();
  }

  void tell(const std::string& name, const Outcome& outcome) {
    accepted_ += outcome.accepted;
    rejected_ += outcome.rejections.size();
    if (!outcome.notice.empty()) spdlog::warn("{}", outcome.notice);
    for (const Rejection& rejection : outcome.rejections) {
      if (arguments_->engine.strict) throw std::runtime_error(formats::describe(name, rejection));
      rejections_.report(name, rejection);
    }
    for (const Moment& moment : outcome.closed_windows) {
      reading_.hide_progress();
      if (arguments_->forecasts != "-") printer_.print(moment);
    }
    reading_.show_progress(accepted_ + rejected_);
  }

  void write_report() const {
    constexpr std::size_t kSeriesInReport = 50;
    v1::Dashboard dashboard =
        model::Overview(engine_.pipeline(), {.details = kSeriesInReport}).finish();
    dashboard.mutable_entries()->DeleteSubrange(
        dashboard.details_size(), dashboard.entries_size() - dashboard.details_size());
    std::string page(net::dashboard_page());
    page.replace(page.find(net::kReportPlaceholder), net::kReportPlaceholder.size(),
                 formats::to_json(dashboard));
    storage::File(arguments_->report, O_WRONLY | O_CREAT | O_TRUNC).write(page);
  }

  void write_forecasts(const Taken& taken) {
    for (std::size_t i = 0; i < taken.frames.size(); ++i)
      write_forecasts(taken.frames[i]->batch, taken.outcomes[i].forecasts);
  }

  void write_forecasts(const Batch& batch, const Forecasts& forecasts) {
    if (forecasts.rows.empty()) return;
    const model::Plan& plan = engine_.pipeline().plan();
    rows_.clear();
    // Opened only now, so that a run which fails at once leaves an older file whole.
    if (forecasts_.descriptor() < 0) {
      forecasts_ = arguments_->forecasts == "-"
                       ? storage::File(STDOUT_FILENO, "standard output")
                       : storage::File(arguments_->forecasts, O_WRONLY | O_CREAT | O_TRUNC);
      rows_ = formats::forecast_header(plan);
    }
    formats::append_forecasts(plan, batch, forecasts, arguments_->engine.threads, rows_);
    forecasts_.write(rows_);
  }

  const Arguments* arguments_;
  Engine engine_;
  Reading reading_;
  Printer printer_;
  formats::RejectionLog rejections_;
  storage::File forecasts_;
  std::string rows_;
  std::uint64_t accepted_ = 0;
  std::uint64_t rejected_ = 0;
  model::Trail writing_;  // Spelling the forecasts takes as long as making them.
};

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
  std::vector<std::string> used = arguments.files;
  check_output("--save", arguments.save, used);
  used.insert(used.end(), {arguments.resume, arguments.save});
  check_output("--forecasts", arguments.forecasts, used);
  used.push_back(arguments.forecasts);
  check_output("--report", arguments.report, used);
  Replay(arguments).run();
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
