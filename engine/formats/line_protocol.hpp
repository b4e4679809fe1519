#pragma once

#include <cstddef>
#include <string_view>

namespace tauline::formats {

/// The length of the first point of line protocol in `text`, with its line break. A string field
/// may hold line breaks; one that is not closed properly ends the point at the first of its own.
/// Returns 0 if more input is needed to tell, which never happens if `complete`.
[[nodiscard]] std::size_t point_length(std::string_view text, bool complete);

}  // namespace tauline::formats
