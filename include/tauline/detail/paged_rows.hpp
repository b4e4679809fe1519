#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tauline/detail/shared.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

/// The predictors and responses of records, in pages that never move. Growing leaves no holes in
/// the heap, and a copy shares every page until it changes one.
class PagedRows {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  void append(const Rows& rows);
  /// `chosen` must rise.
  void append(const Rows& rows, std::span<const std::size_t> chosen);
  /// Writes each predictor and then y, `stride` apart.
  void copy_columns(double* out, std::size_t stride) const;

  bool operator==(const PagedRows&) const = default;
  void serialize(auto& archive) { archive(size_, pages_); }

 private:
  std::uint64_t size_ = 0;
  std::vector<Shared<std::vector<double>>> pages_;  // Each is column after column.
};

}  // namespace tauline::detail
