#include "tauline/detail/paged_rows.hpp"

#include <algorithm>

namespace tauline::detail {
namespace {

/// The rows of the page that starts at this row. The first are small, so few rows take little
/// memory.
constexpr std::size_t height_at(std::size_t row) {
  if (row < 128) return 16;
  return row < 8192 ? 64 : 1024;
}

}  // namespace

void PagedRows::append(const Rows& rows, std::span<const std::size_t> chosen) {
  const std::size_t predictors = rows.predictors();
  while (!chosen.empty()) {
    const std::size_t height = height_at(size_);
    const std::size_t used = size_ % height;
    if (used == 0) pages_.emplace_back(std::vector<double>(height * (predictors + 1)));
    const auto part = chosen.first(std::min(chosen.size(), height - used));
    const bool together = part.back() - part.front() + 1 == part.size();
    double* out = pages_.back().edit().data() + used;
    for (std::size_t j = 0; j <= predictors; ++j, out += height) {
      const double* const column = j < predictors ? &rows.x(0, j) : rows.y().data();
      const std::size_t stride = j < predictors ? rows.row_stride() : 1;
      if (together && stride == 1) {
        std::copy_n(column + part.front(), part.size(), out);
      } else {
        std::ranges::transform(part, out, [=](std::size_t row) { return column[row * stride]; });
      }
    }
    size_ += part.size();
    chosen = chosen.subspan(part.size());
  }
}

void PagedRows::append(const Rows& rows) {
  thread_local std::vector<std::size_t> all;
  while (all.size() < rows.size()) all.push_back(all.size());
  append(rows, std::span(all).first(rows.size()));
}

void PagedRows::copy_columns(double* out, std::size_t stride) const {
  std::size_t first = 0;
  for (const auto& page : pages_) {
    const std::size_t height = height_at(first);
    for (std::size_t j = 0; j * height < page->size(); ++j) {
      std::copy_n(&(*page)[j * height], std::min<std::size_t>(height, size_ - first),
                  out + (j * stride) + first);
    }
    first += height;
  }
}

}  // namespace tauline::detail
