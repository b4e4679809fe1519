#include "server/point_stamps.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tauline::server {
namespace {

struct PointExtent {
  enum class Kind : std::uint8_t { kComment, kStamped, kUnstamped };
  Kind kind;
  std::size_t size;  // With its line break.
};

std::size_t end_of_line(std::string_view text, std::size_t from) {
  return std::min(text.find('\n', from), text.size());
}

/// The quote that closes a string field, which may span lines; npos if there is none.
std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (std::size_t at = opening + 1; at < text.size(); ++at) {
    if (text[at] == '"') return at;
    if (text[at] == '\\') ++at;
  }
  return std::string_view::npos;
}

/// The space or line break after the names or the fields that start at `at`.
std::size_t end_of_section(std::string_view text, std::size_t at, bool fields) {
  for (; at < text.size() && text[at] != ' ' && text[at] != '\n'; ++at) {
    const char next = at + 1 < text.size() ? text[at + 1] : '\n';
    if (text[at] == '\\' && next != '\n') {
      ++at;
    } else if (fields && text[at] == '=' && next == '"') {
      const std::size_t quote = closing_quote(text, at + 1);
      if (quote == std::string_view::npos) return end_of_line(text, at);
      at = quote;
    }
  }
  return at;
}

PointExtent first_point(std::string_view text) {
  using Kind = PointExtent::Kind;
  const auto skip_blanks = [text](std::size_t at) {
    while (at < text.size() && (text[at] == ' ' || text[at] == '\t' || text[at] == '\r')) ++at;
    return at;
  };
  std::size_t at = skip_blanks(0);
  Kind kind = Kind::kComment;
  if (at < text.size() && text[at] != '#' && text[at] != '\n') {
    at = skip_blanks(end_of_section(text, at, false));
    at = skip_blanks(end_of_section(text, at, true));
    kind = at < text.size() && text[at] != '\n' ? Kind::kStamped : Kind::kUnstamped;
  }
  return {kind, std::min(end_of_line(text, at) + 1, text.size())};
}

}  // namespace

PointsByStamp split_by_stamp(std::string_view text) {
  using Kind = PointExtent::Kind;
  PointsByStamp parts;
  // The line breaks that each part still owes for lines that are not its own.
  std::size_t stamped_gap = 0;
  std::size_t unstamped_gap = 0;
  while (!text.empty()) {
    const auto [kind, size] = first_point(text);
    const std::string_view point = text.substr(0, size);
    text.remove_prefix(size);
    const auto lines = static_cast<std::size_t>(std::ranges::count(point, '\n'));
    const auto add_to = [&](std::string& part, std::size_t& gap, bool own) {
      if (own) part.append(std::exchange(gap, 0), '\n').append(point);
      if (!own) gap += lines;
    };
    add_to(parts.stamped, stamped_gap, kind == Kind::kStamped);
    add_to(parts.unstamped, unstamped_gap, kind == Kind::kUnstamped);
  }
  return parts;
}

}  // namespace tauline::server
