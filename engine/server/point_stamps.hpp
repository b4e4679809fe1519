#pragma once

#include <string>
#include <string_view>

namespace tauline::server {

/// A text of line protocol, parted by whether a point carries a timestamp. Each part has an empty
/// line for each line of the other, so points keep their line numbers. One without points is empty.
struct PointsByStamp {
  std::string stamped;
  std::string unstamped;
};

[[nodiscard]] PointsByStamp split_by_stamp(std::string_view text);

}  // namespace tauline::server
