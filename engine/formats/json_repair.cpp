#include "formats/json_repair.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>

#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::size_t kDeepestJson = 512;

bool is_json_value(std::string_view token) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '\\'; };
  if (token.starts_with('"') && std::ranges::all_of(token, plain)) return true;
  if (token.size() < 19 && token[0] != '0' && std::ranges::all_of(token, is_digit)) return true;
  thread_local simdjson::dom::parser parser;
  // A placeholder starts with this character, so no other string may.
  return !token.starts_with(R"("\u0000)") &&
         parser.parse(token.data(), token.size()).error() == simdjson::SUCCESS;
}

/// Of the string, word or single character that starts the text.
std::size_t json_token_length(std::string_view text) {
  if (!text.starts_with('"'))
    return std::clamp<std::size_t>(text.find_first_of("{}[]:,\" \t\r"), 1, text.size());
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

}  // namespace

RepairedJson::RepairedJson(std::string_view line) {
  std::size_t depth = 0;
  std::string_view deep;  // From where the nesting became too deep.
  while (!line.empty()) {
    const std::string_view token = line.substr(0, json_token_length(line));
    const char first = token[0];
    if ((first == '{' || first == '[') && ++depth == kDeepestJson) deep = line;
    line.remove_prefix(token.size());
    const bool too_deep = depth >= kDeepestJson;
    const bool closes = (first == '}' || first == ']') && depth > 0;
    if (closes && depth == kDeepestJson) set_aside(deep.substr(0, deep.size() - line.size()));
    if (closes) --depth;
    if (too_deep) continue;
    const bool quoted = first == '"';
    // A name without quotes is no odd value, but another syntax.
    if (std::string_view("{}[]:, \t\r").contains(first) || line.empty() ||
        (!quoted && trimmed(line).starts_with(':')) || is_json_value(token)) {
      text_ += token;
    } else {
      set_aside(quoted ? token.substr(1, token.size() - 2) : token);
    }
  }
}

void RepairedJson::set_aside(std::string_view value) {
  text_ += fmt::format(R"("\u0000{}")", originals_.size());
  originals_.push_back(value);
}

std::optional<std::string_view> RepairedJson::original(std::string_view parsed) const {
  if (!parsed.starts_with('\0')) return std::nullopt;
  std::size_t place = 0;
  std::from_chars(parsed.begin() + 1, parsed.end(), place);
  return place < originals_.size() ? std::optional(originals_[place]) : std::nullopt;
}

}  // namespace tauline::formats
