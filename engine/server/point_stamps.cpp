#include "server/point_stamps.hpp"

#include <algorithm>
#include <utility>

#include "formats/line_protocol.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

/// No field can be a bare integer.
bool ends_in_timestamp(std::string_view point) {
  const std::string_view last = point.substr(point.rfind(' ') + 1);
  return last.size() < point.size() && last.find_first_not_of("-0123456789") == last.npos;
}

}  // namespace

PointsByStamp split_by_stamp(std::string_view text) {
  PointsByStamp parts;
  // The line breaks that each part still owes for lines that are not its own.
  std::size_t stamped_gap = 0;
  std::size_t unstamped_gap = 0;
  while (!text.empty()) {
    const std::string_view point = text.substr(0, formats::point_length(text, true));
    text.remove_prefix(point.size());
    const auto lines = static_cast<std::size_t>(std::ranges::count(point, '\n'));
    const auto add_to = [&](std::string& part, std::size_t& gap, bool own) {
      if (own) part.append(std::exchange(gap, 0), '\n').append(point);
      if (!own) gap += lines;
    };
    const std::string_view bare = trimmed(point);
    const bool is_point = !bare.empty() && !bare.starts_with('#');
    add_to(parts.stamped, stamped_gap, is_point && ends_in_timestamp(bare));
    add_to(parts.unstamped, unstamped_gap, is_point && !ends_in_timestamp(bare));
  }
  return parts;
}

}  // namespace tauline::server
