#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "series/summary.hpp"

namespace tauline {

/// The last records of a series with their forecasts, for the dashboard. It is not stored.
class History {
 public:
  static constexpr std::size_t kRecords = 300;
  static constexpr std::size_t kRecordsScored = 200;

  struct Entry {
    std::uint64_t record;
    std::int64_t time;
    double y, low, middle, high;
    bool outside;
  };

  /// `arrival` stands in if the run has no times.
  void add(const Run& run, std::int64_t arrival);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  /// From the oldest on.
  [[nodiscard]] const Entry& entry(std::size_t i) const { return entries_[place_of(i)]; }
  [[nodiscard]] double x(std::size_t i, std::size_t column) const {
    return column < columns_.size() ? columns_[column][place_of(i)] : 0;
  }
  /// Of the last kRecordsScored.
  [[nodiscard]] std::size_t recently_outside() const { return outside_.count(); }

 private:
  [[nodiscard]] std::size_t place_of(std::size_t i) const { return (next_ + i) % size(); }

  std::vector<Entry> entries_;
  std::vector<std::vector<double>> columns_;
  std::size_t next_ = 0;
  std::bitset<kRecordsScored> outside_;
};

}  // namespace tauline
