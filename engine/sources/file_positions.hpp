#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tauline/v1/state.pb.h"

namespace tauline::sources {

/// What a frame adds to the length of its file.
[[nodiscard]] std::uint64_t length_of(const v1::Frame& frame);

/// Removes from a frame that has a position the lines that have ended by `end`, or its whole batch.
/// Returns true if that changed it. Throws InputError if the position does not fit the frame.
bool drop_before(std::uint64_t end, v1::Frame& frame);

/// How far an engine has got in each file. It forgets those that it has not heard of for longest.
class FilePositions {
 public:
  static constexpr std::size_t kMostRemembered = 65536;

  /// Adds those of a stored state.
  void load(const v1::StateHeader& header);
  void store_in(v1::StateHeader& header) const;

  [[nodiscard]] std::optional<v1::FilePosition> find(const std::string& file) const;
  /// Like drop_before(), for what has been noted of the frame's file.
  bool drop_applied(v1::Frame& frame) const;
  /// Within a generation, a file's position never goes back.
  void note(const v1::FilePosition& position);

 private:
  std::map<std::uint64_t, v1::FilePosition> by_age_;
  std::map<std::string, std::uint64_t> ages_;  // By file.
};

}  // namespace tauline::sources
