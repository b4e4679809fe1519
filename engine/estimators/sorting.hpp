#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <vector>

namespace tauline::detail {

template <class Value, class Allocator>
void sort_values(std::vector<Value, Allocator>& values) {
  thread_local const hwy::Sorter sorter;
  sorter(values.data(), values.size(), hwy::SortAscending());
}

}  // namespace tauline::detail
