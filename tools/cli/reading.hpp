#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "cli/commands.hpp"
#include "sources/source.hpp"

namespace tauline::cli {

/// Goes through the files of a command, and shows progress on a terminal.
class Reading {
 public:
  /// Throws if a file is missing, before any is read. With --follow or --speed, SIGINT and SIGTERM
  /// from then on end the input and not the process.
  Reading(std::vector<std::string> files, sources::ReadOptions options, bool anew = false);
  Reading(const Reading&) = delete;
  Reading(Reading&&) = delete;
  Reading& operator=(const Reading&) = delete;
  Reading& operator=(Reading&&) = delete;
  ~Reading() { hide_progress(); }

  using Reader = std::function<void(const std::string& name, sources::Source&)>;
  /// An InputError from `read` gets the file's name put before it.
  void each_file(const Reader& read);

  /// Whether the records must be sorted before the model takes them. It reads the files to tell.
  [[nodiscard]] bool out_of_order(const Engine& engine) const;

  [[nodiscard]] static sources::Control& control();
  void show_progress(std::uint64_t records);
  void hide_progress();

 private:
  [[nodiscard]] sources::ReadOptions options_for(std::size_t file) const;

  std::vector<std::string> files_;
  sources::ReadOptions options_;
  bool anew_;
  std::uint64_t total_bytes_ = 0;  // 0 if not known.
  bool on_terminal_;
  bool showing_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point shown_ = start_;
};

}  // namespace tauline::cli
