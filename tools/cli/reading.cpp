#include "cli/reading.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <span>

#include "sources/time_order.hpp"
#include "storage/log_source.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::cli {
namespace {

namespace fs = std::filesystem;

void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int) { Reading::control().stop = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);  // A second one ends the process.
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
}

std::unique_ptr<sources::Source> open_source(const std::string& path,
                                             const sources::ReadOptions& options,
                                             sources::Control& control) {
  const bool log = path != "-" && fs::is_directory(path);
  if (log && options.follow) throw InputError("--follow takes a file, not a record log");
  auto source = log ? storage::open_log(path, control) : sources::open_file(path, options, control);
  return options.speed > 0 ? sources::paced(std::move(source), options, control)
                           : std::move(source);
}

}  // namespace

sources::Control& Reading::control() {
  static constinit sources::Control control;
  return control;
}

Reading::Reading(std::vector<std::string> files, sources::ReadOptions options, bool anew)
    : files_(std::move(files)),
      options_(std::move(options)),
      anew_(anew),
      on_terminal_(::isatty(STDERR_FILENO) != 0) {
  bool sized = !options_.follow;
  for (const std::string& file : files_) {
    if (file != "-" && ::access(file.c_str(), R_OK) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot open " + file);
    }
    sized = sized && file != "-" && fs::is_regular_file(file);
    total_bytes_ = sized ? total_bytes_ + fs::file_size(file) : 0;
  }
  if (options_.follow || options_.speed > 0) stop_on_signals();
}

sources::ReadOptions Reading::options_for(std::size_t file) const {
  sources::ReadOptions options = options_;
  options.follow = options.follow && file + 1 == files_.size();
  options.read_rotated = files_.size() == 1;  // Otherwise they may be among the files.
  const bool named_before = std::ranges::contains(std::span(files_).first(file), files_[file]);
  if (options.position_of && (anew_ || named_before))
    options.position_of = [](const std::string&) { return std::nullopt; };
  return options;
}

bool Reading::out_of_order(const Engine& engine) const {
  const Plan plan(engine.model());
  if (!sources::needs_time_order(plan) || options_.follow || options_.speed > 0) return false;
  const auto path_of = [](const std::string& file) { return file == "-" ? "/dev/stdin" : file; };
  const auto is_finished = [&](const std::string& file) {
    return fs::is_regular_file(path_of(file));
  };
  // A pipe cannot be read twice, and may never end; but `fit` has to wait for its end anyway.
  if (!std::ranges::all_of(files_, is_finished)) return engine.options().exact;
  sources::OrderCheck order(plan, engine.options().threads);
  sources::Control own;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (!order.holds_through(*sources::open_file(path_of(files_[i]), options_for(i), own)))
      return true;
  }
  return false;
}

void Reading::each_file(const Reader& read) {
  for (std::size_t i = 0; i < files_.size() && !control().stop; ++i) {
    const std::string name = files_[i] == "-" ? "standard input" : files_[i];
    try {
      const std::uint64_t resumed = control().resumed_files;
      const auto source = open_source(files_[i], options_for(i), control());
      if (control().resumed_files > resumed)
        log_line("{}: skipping what was read of it before; --anew counts that again", name);
      read(name, *source);
    } catch (const InputError& error) {
      throw error.in(name);
    }
  }
  hide_progress();
}

void Reading::show_progress(std::uint64_t records) {
  if (!on_terminal_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < std::chrono::milliseconds(250)) return;
  shown_ = now;
  showing_ = true;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  std::string line =
      fmt::format("{} records, {:.0f} a second", records, static_cast<double>(records) / seconds);
  if (total_bytes_ > 0) line += fmt::format(", {}%", 100 * control().bytes_read / total_bytes_);
  fmt::print(stderr, "\r\x1b[K{}", line);
}

void Reading::hide_progress() {
  if (std::exchange(showing_, false)) static_cast<void>(std::fputs("\r\x1b[K", stderr));
}

}  // namespace tauline::cli
