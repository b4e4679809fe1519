#include "estimators/sorting.hpp"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <concepts>

namespace tauline::detail {
namespace {

template <class Value>
void sort_any(std::span<Value> values) {
  // Each call of the sorter makes a system call for random bytes, which a short list cannot repay.
  if (values.size() <= 32) return std::sort(values.begin(), values.end());  // NOLINT(*-use-ranges)
  if constexpr (std::floating_point<Value>) {
    // Highway 1.0 compares keys by their bits in some places and by value in others. Given both -0
    // and 0, it runs off the end of the array.
    for (Value& value : values) value += 0.0;
  }
  thread_local const hwy::Sorter sorter;
  sorter(values.data(), values.size(), hwy::SortAscending());
}

}  // namespace

void sort_values(std::span<double> values) { sort_any(values); }
void sort_values(std::span<hwy::uint128_t> values) { sort_any(values); }

}  // namespace tauline::detail
