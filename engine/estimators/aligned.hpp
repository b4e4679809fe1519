#pragma once

#include <boost/align/aligned_allocator_adaptor.hpp>
#include <boost/core/noinit_adaptor.hpp>
#include <vector>

namespace tauline::detail {

// Aligned by hand, as glibc's memalign() does not reuse what it frees, and the heap grows.
using AlignedAllocator = boost::alignment::aligned_allocator_adaptor<std::allocator<double>, 64>;

/// Starts on a cache line, and leaves new elements unset unless given a value.
using AlignedVector = std::vector<double, boost::noinit_adaptor<AlignedAllocator>>;

}  // namespace tauline::detail
