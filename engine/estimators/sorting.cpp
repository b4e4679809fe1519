#include "estimators/sorting.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>

namespace tauline::detail {
namespace {

template <class Value>
void sort_any(std::span<Value> values) {
  // Each call of the sorter makes a system call for random bytes, which a short list cannot repay.
  if (values.size() <= 32) return std::sort(values.begin(), values.end());  // NOLINT(*-use-ranges)
  thread_local const hwy::Sorter sorter;
  sorter(values.data(), values.size(), hwy::SortAscending());
}

}  // namespace

void sort_values(std::span<double> values) { sort_any(values); }
void sort_values(std::span<hwy::uint128_t> values) { sort_any(values); }

}  // namespace tauline::detail
