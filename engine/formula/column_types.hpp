#pragma once

#include <cstdint>
#include <vector>

#include "formula/plan.hpp"
#include "tauline/batch.hpp"

namespace tauline {

/// Tells which bare names in --x are categories: those whose first 32 values hold no number. The
/// answer depends on the order of the records alone, not on how they were cut into batches.
class ColumnTypes {
 public:
  explicit ColumnTypes(const Plan& plan);

  /// Looks at the next records. Returns the name of a column that passed for a category until now
  /// and has shown a number; every record accepted so far was then a bad one. Otherwise null.
  const std::string* observe(const Plan& plan, const Batch& batch);

  /// One flag for each of the plan's factors.
  [[nodiscard]] std::vector<bool> categories() const;
  /// Whether no further batch can change them.
  [[nodiscard]] bool settled() const;
  /// Adopts the other's answers where this has none. Returns false if they disagree.
  bool merge(const ColumnTypes& other);

  void serialize(auto& archive) { archive(texts_seen_); }

 private:
  static constexpr std::int64_t kNumber = -1;
  static constexpr std::int64_t kTextsToSettle = 32;

  std::vector<std::int64_t> texts_seen_;  // By factor.
};

}  // namespace tauline
