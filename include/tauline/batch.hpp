#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauline {

/// Why a record was turned away.
enum class Reason : std::uint8_t {
  kMissingValue,
  kNotANumber,
  kNotFinite,
  kWrongFieldCount,
  kMalformed,
  kBadTime,
  kBadWeight,
  kBadText,
  kTooManyKeys,
  kTooManyValues,  ///< Only in the counts of states from version 0.1.
  kLate,
  kTooFarAhead,
  kWrongPartition,
};
inline constexpr std::size_t kReasons = 13;

/// Such as "missing_value".
[[nodiscard]] std::string_view name_of(Reason reason);

struct Rejection {
  std::uint64_t line;
  Reason reason;
  std::string message;
};

/// A column that a model reads, and what it wants from it.
struct Input {
  enum class Kind : std::uint8_t { kNumber, kText, kTime };
  std::string name;
  Kind kind;
  bool operator==(const Input&) const = default;
};

/// Records in columnar form: one Column for each of the engine's inputs(), in that order.
struct Batch {
  /// Marks a time that could not be read.
  static constexpr std::int64_t kNoTime = INT64_MIN;

  /// The list of the input's kind is filled. Where a number or time could not be read it is NaN or
  /// kNoTime, and `texts` has what stood there; `texts` may end before the others do.
  struct Column {
    std::vector<double> numbers;
    std::vector<std::string_view> texts;
    std::vector<std::int64_t> times;  ///< Nanoseconds since 1970.

    [[nodiscard]] std::string_view text(std::size_t row) const {
      return row < texts.size() ? texts[row] : std::string_view();
    }
  };

  [[nodiscard]] std::size_t size() const { return lines.size(); }
  [[nodiscard]] std::size_t values() const { return size() * columns.size(); }
  /// Keeps a text alive for as long as the batch.
  std::string_view keep(std::string text) { return kept.emplace_front(std::move(text)); }

  std::vector<Column> columns;
  std::vector<std::uint64_t> lines;   ///< Where each record stands in its source; rising.
  std::vector<Rejection> rejections;  ///< Records that were not fit to become rows.
  /// How many records each stands for, if its source sends only a sample. Empty if all are 1.
  std::vector<double> multiplicities;
  std::optional<std::int64_t> arrival;
  std::size_t key_limit = SIZE_MAX;  ///< A lower max_keys for this batch, for lack of memory.
  std::forward_list<std::string> kept;
};

}  // namespace tauline
