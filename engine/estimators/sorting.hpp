#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <vector>

namespace tauline::detail {

template <class Value, class Allocator>
void sort_values(std::vector<Value, Allocator>& values) {
  // Each call of the sorter asks the kernel for random bytes.
  if (values.size() <= 32) return std::sort(values.begin(), values.end());
  thread_local const hwy::Sorter sorter;
  sorter(values.data(), values.size(), hwy::SortAscending());
}

}  // namespace tauline::detail
