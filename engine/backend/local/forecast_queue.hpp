#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <mutex>

#include "backend/driver.hpp"
#include "backend/local/forecast_file.hpp"
#include "formula/plan.hpp"

namespace tauline::backend {

/// The rows of a server's `--forecasts`, between the thread that applies frames and the one that
/// writes. With a state folder each row is written once, across crashes: a checkpoint holds the
/// rows that still wait, replaying the log makes the later ones again, and a mark in the folder
/// tells how many of all those were written.
class ForecastQueue : public Sink {
 public:
  /// `folder` is the state folder, or empty.
  ForecastQueue(const Engine& engine, const std::filesystem::path& path,
                std::filesystem::path folder);

  // For the applying thread.
  /// Prepares for the rows of the log after this checkpoint.
  void restore(const v1::StateHeader& header);
  /// Ends a recovery, if any, by completing the file that was being written. Then opens the path.
  void open(bool truncate);
  void take(const sources::Frames& frames) override;
  /// Lines taken so far.
  [[nodiscard]] std::uint64_t lines() const { return lines_; }
  void store_in(v1::StateHeader& header) const;

  // For the writing thread.
  /// Returns once that many lines are written, or writing has been abandoned.
  void write_until(std::uint64_t lines);

  // For any thread.
  /// No more should be taken for now.
  [[nodiscard]] bool full() const;
  /// The reader has taken nothing for some seconds.
  [[nodiscard]] bool stalled() const { return stalled_; }
  /// From now on, writing is abandoned if it stalls or takes long.
  void stop_waiting() { stopping_ = true; }
  [[nodiscard]] bool abandoned() const { return abandoned_; }
  /// What made it abandon writing, unless that was the reader's slowness. Null until then.
  [[nodiscard]] std::exception_ptr failure() const;
  [[nodiscard]] std::uint64_t unwritten_lines() const;
  /// Puts the written lines on the disk.
  void sync() const;

 private:
  using SteadyClock = std::chrono::steady_clock;

  void push(std::string rows);
  /// Returns whether anything was written, or nothing is left to write.
  bool write_some(std::uint64_t lines);
  /// Takes `written` off the queue, and notes where the file now ends.
  void advance(std::string_view written);

  Plan plan_;
  std::size_t threads_;
  std::filesystem::path folder_;
  // The applying thread's.
  bool active_ = false;  // Rows of a log that was written without --forecasts are dropped.
  std::uint64_t lines_ = 0;
  std::uint64_t lines_to_skip_ = 0;
  std::optional<ForecastFile::End> earlier_end_;
  // The writing thread's, once open() has returned.
  ForecastFile file_;
  File mark_;
  std::optional<SteadyClock::time_point> deadline_;

  std::atomic<bool> stalled_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> abandoned_ = false;

  mutable std::mutex mutex_;  // Guards the rest.
  std::deque<std::string> chunks_;
  std::size_t written_of_front_ = 0;
  std::size_t bytes_ = 0;
  v1::ForecastPosition position_;
  std::shared_ptr<const File> regular_file_;
  std::exception_ptr failure_;
};

}  // namespace tauline::backend
