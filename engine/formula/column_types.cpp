#include "formula/column_types.hpp"

#include <algorithm>
#include <cmath>

#include "util/text.hpp"

namespace tauline {
namespace {

/// "$5", "45%" or "2024-01-01": taking such values for a category would be a silent misreading.
bool looks_like_quantity(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos &&
         text.find_first_not_of("0123456789.,+-:/%$() '€£¥") == std::string_view::npos;
}

}  // namespace

ColumnTypes::ColumnTypes(const Plan& plan) {
  for (const Factor& factor : plan.factors) {
    const std::int64_t declared = factor.kind == Factor::Kind::kCategory ? kTextsToSettle : kNumber;
    texts_seen_.push_back(factor.kind == Factor::Kind::kColumn ? 0 : declared);
  }
}

const std::string* ColumnTypes::observe(const Plan& plan, const Batch& batch) {
  const std::string* mistaken = nullptr;
  for (std::size_t f = 0; f < texts_seen_.size(); ++f) {
    std::int64_t& seen = texts_seen_[f];
    const bool was_category = seen > 0;
    const Batch::Column& column = batch.columns[plan.factor_inputs[f]];
    for (std::size_t i = 0; i < batch.size() && seen != kNumber && seen < kTextsToSettle; ++i) {
      const std::string_view text = column.text(i);
      if (!std::isnan(column.numbers[i]) || looks_like_quantity(text)) {
        seen = kNumber;
        if (was_category) mistaken = &plan.factors[f].column;
      } else if (!means_missing(text) && !same_ignoring_case(text, "nan")) {
        ++seen;
      }
    }
  }
  return mistaken;
}

std::vector<bool> ColumnTypes::categories() const {
  std::vector<bool> flags;
  flags.reserve(texts_seen_.size());
  for (const std::int64_t seen : texts_seen_) flags.push_back(seen > 0);
  return flags;
}

bool ColumnTypes::settled() const {
  return std::ranges::all_of(
      texts_seen_, [](std::int64_t seen) { return seen == kNumber || seen >= kTextsToSettle; });
}

bool ColumnTypes::merge(const ColumnTypes& other) {
  const auto agree = [](std::int64_t a, std::int64_t b) { return a * b >= 0; };
  if (!std::ranges::equal(texts_seen_, other.texts_seen_, agree)) return false;
  for (std::size_t f = 0; f < texts_seen_.size(); ++f) {
    texts_seen_[f] = std::clamp(texts_seen_[f] + other.texts_seen_[f], kNumber, kTextsToSettle);
  }
  return true;
}

}  // namespace tauline
