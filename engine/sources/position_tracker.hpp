#pragma once

#include <xxhash.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/splitter.hpp"
#include "sources/source.hpp"
#include "util/file.hpp"

namespace tauline::sources {

/// Gives the frames of one file their positions.
class PositionTracker {
 public:
  /// `path` is the name that the user gave, whatever the file is called by now. With `resumed`,
  /// which must have come from find_position(), it goes on in that generation. `columns` are the
  /// model's.
  explicit PositionTracker(const std::filesystem::path& path,
                           const std::optional<v1::FilePosition>& resumed = {},
                           std::vector<std::string> columns = {});

  /// Sets the position of the file's next frame, and drops what lies before the resumed one.
  /// Returns false if nothing is left.
  bool stamp(v1::Frame& frame);
  [[nodiscard]] const v1::FilePosition& position() const { return position_; }

 private:
  /// If the last reading ended inside a line, skips the rest of it too, unless it made no record.
  void skip_cut_line(const v1::Text& text, std::uint64_t start);

  std::string path_;
  std::vector<std::string> columns_;
  v1::FilePosition position_;
  std::uint64_t skipped_ = 0;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> checksum_{XXH3_createState(),
                                                                     XXH3_freeState};
};

/// Asks `lookup` about an open file, and returns the answer if the file still begins with all that
/// it covers. Leaves the file at its start.
[[nodiscard]] std::optional<v1::FilePosition> find_position(const std::filesystem::path& path,
                                                            const File& file,
                                                            const formats::Splitter& splitter,
                                                            const PositionLookup& lookup);

}  // namespace tauline::sources
