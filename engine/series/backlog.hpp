#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tauline/detail/paged_rows.hpp"

namespace tauline {

/// The first records of a quiet key, not yet learned. They take less memory than the estimators
/// would, and are learned faster all together, with the same result.
class Backlog {
 public:
  static constexpr std::size_t kMostRecords = 256;

  [[nodiscard]] std::size_t size() const { return values_.size(); }

  /// `times` is empty for all records or for none.
  void add(const Rows& rows, std::span<const std::int64_t> times);
  void replay(std::size_t predictors,
              const std::function<void(const Rows&, std::span<const std::int64_t>)>& take) const;

  void serialize(auto& archive) { archive(values_, weights_, times_); }

 private:
  detail::PagedRows values_;
  std::vector<double> weights_;  // Empty until some records have weights.
  std::vector<std::int64_t> times_;
};

}  // namespace tauline
