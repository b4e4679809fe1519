#pragma once

#include <cstddef>
#include <vector>

namespace tauline {

/// A change of predictors: each new one is a constant plus a weighted sum of the old ones. It lets
/// a category gain a value or change its reference value without the records being read again.
struct ColumnMap {
  struct Part {
    std::size_t source;
    double factor;
  };
  struct Column {
    double constant = 0;
    std::vector<Part> parts;
  };
  std::vector<Column> columns;

  /// Keeps the first `kept` predictors and appends zero ones, up to `predictors`.
  static ColumnMap widening(std::size_t kept, std::size_t predictors) {
    ColumnMap map{std::vector<Column>(predictors)};
    for (std::size_t j = 0; j < kept; ++j) map.columns[j].parts.push_back({j, 1});
    return map;
  }
};

}  // namespace tauline
