#pragma once

#include <cstddef>
#include <string_view>

namespace tauline::formats {

inline constexpr std::size_t kMaxLineBytes = 1U << 20U;
/// Of a CSV record whose quoted fields hold line breaks. Past it, a quote counts as never closed.
inline constexpr std::size_t kMaxQuotedBytes = 1U << 16U;
inline constexpr std::size_t kMaxFrameBytes = 16U << 20U;
/// The header must be among this many lines that are not empty.
inline constexpr std::size_t kMaxTitleLines = 20;
/// Sources are read in pieces of this size.
inline constexpr std::size_t kReadBytes = 256U << 10U;
/// Frames are gathered for the engine up to this size in all.
inline constexpr std::size_t kMostGatheredBytes = 40U << 20U;

/// Opens a binary stream.
inline constexpr std::string_view kMagic = "\x89TL1";

}  // namespace tauline::formats
