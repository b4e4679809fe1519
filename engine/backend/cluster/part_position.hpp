#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tauline/v1/ingest.pb.h"

// The file positions of the parts of a frame. A worker drops whatever ends at or before the last
// position that it applied, so within a partition the ends must rise, and must not depend on how
// the file was cut into frames.
namespace tauline::cluster {

/// Throws InputError unless the name is fit for FilePosition.file.
void check_file_name(const std::string& file);

/// Where each line of a text frame ends in its file; empty if the frame has no position. Throws
/// InputError if the position does not fit the text.
[[nodiscard]] std::vector<std::uint64_t> absolute_line_ends(const v1::Frame& frame);

/// For a part that holds the lines with these ends, of which there is at least one.
[[nodiscard]] v1::FilePosition position_of_lines(const v1::FilePosition& whole,
                                                 std::span<const std::uint64_t> line_ends);

/// For a part of a batch. Its `end` counts rows as well as batches. That is another scale than the
/// bytes of any text in the same file, so it also gets another `file`.
[[nodiscard]] v1::FilePosition position_of_rows(const v1::FilePosition& whole,
                                                std::uint32_t last_row);

/// Whether the lines of `second` come after those of `first`, in the same file.
[[nodiscard]] bool can_append_lines(const v1::FilePosition& first, const v1::FilePosition& second);
void append_lines(v1::FilePosition& first, const v1::FilePosition& second);

}  // namespace tauline::cluster
