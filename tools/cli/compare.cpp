#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/commands.hpp"
#include "cli/reading.hpp"
#include "report/comparison.hpp"
#include "report/comparison_table.hpp"
#include "report/json.hpp"
#include "storage/blocks.hpp"
#include "storage/state_file.hpp"
#include "tauline/error.hpp"
#include "util/file.hpp"

namespace tauline::cli {
namespace {

bool is_saved_state(const std::string& path) {
  if (path == "-" || !std::filesystem::is_regular_file(path)) return false;
  const std::string opening = fmt::format("tauline {} ", storage::kStateFile.name);
  std::string found(opening.size(), '\0');
  found.resize(File(path, O_RDONLY).read(found));
  return found == opening;
}

/// The model without its windows and forgetting, as a comparison takes each side whole.
Model over_all_records(const Model& model) {
  return {.y = model.y,
          .x = model.x,
          .taus = model.taus,
          .by = model.by,
          .time = model.time,
          .weight = model.weight,
          .regression = model.regression,
          .max_keys = model.max_keys,
          .time_zone = model.time_zone};
}

/// That of the flags, or without them that of the first state or state folder.
Model model_to_compare(const Arguments& arguments) {
  if (over_all_records(arguments.model) != arguments.model) {
    throw std::invalid_argument(
        "compare takes each side whole, so it has no --window, --every, --lateness, --half-life, "
        "--horizon or --expire");
  }
  const auto stored = std::ranges::find_if(arguments.files, [](const std::string& path) {
    return is_saved_state(path) || std::filesystem::is_directory(path);
  });
  // A sample answers at any level, so --tau alone does not replace the stored model.
  Arguments without_levels = arguments;
  without_levels.model.taus = Model().taus;
  Model model = model_of(without_levels, stored == arguments.files.end() ? "" : *stored);
  if (arguments.taus_given) model.taus = arguments.model.taus;
  return Engine(over_all_records(model)).model();
}

Engine read_side(const Arguments& arguments, const Model& model, const std::string& path) {
  if (!is_saved_state(path)) return read_whole(arguments, model, path);
  Engine engine = storage::read_state(path, {}).engine;
  try {
    report::require_same_variables(model, engine.model());
  } catch (const std::invalid_argument& error) {
    throw InputError(error.what()).in(path);
  }
  return engine;
}

void apply_gate(const v1::Comparison& comparison) {
  std::ptrdiff_t compared = 0;
  std::ptrdiff_t failed = 0;
  for (const v1::ComparedSeries& series : comparison.series()) {
    compared += std::ranges::count_if(series.levels(), report::was_compared);
    failed += std::ranges::count_if(series.levels(), &v1::LevelChange::failed);
  }
  if (compared == 0) throw InputError("--fail-above: no key and level could be compared");
  if (failed == 0) return;
  throw GateFailure(fmt::format("--fail-above {}: exceeded in {} of {} comparisons",
                                comparison.fail_above(), failed, compared));
}

}  // namespace

void compare(const Arguments& arguments) {
  const std::string& first = arguments.files[0];
  const std::string& second = arguments.files[1];
  if (first == "-" && second == "-")
    throw std::invalid_argument("only one of BEFORE and AFTER can be standard input");
  const Reading readable(arguments.files, {});  // Names a missing side before any is read.
  const Model model = model_to_compare(arguments);
  const Engine before = read_side(arguments, model, first);
  const Engine after = read_side(arguments, model, second);
  v1::Comparison comparison;
  try {
    comparison = report::compare(before, after,
                                 {model.taus, arguments.fail_above, arguments.engine.threads});
  } catch (const std::invalid_argument& error) {
    throw InputError(fmt::format("cannot compare {} and {}: {}", first, second, error.what()));
  }
  File(STDOUT_FILENO, "standard output")
      .write(arguments.output == Output::kJson ? report::to_json(comparison) + "\n"
                                               : report::comparison_table(comparison));
  if (arguments.fail_above) apply_gate(comparison);
}

}  // namespace tauline::cli
