#pragma once

#include <boost/align/aligned_allocator.hpp>
#include <boost/core/noinit_adaptor.hpp>
#include <vector>

namespace tauline::detail {

/// Starts on a cache line, and leaves new elements unset unless given a value.
using AlignedVector =
    std::vector<double, boost::noinit_adaptor<boost::alignment::aligned_allocator<double, 64>>>;

}  // namespace tauline::detail
