#include "formats/csv_fields.hpp"

#include <absl/strings/str_replace.h>

#include "formats/limits.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::size_t skip_blanks(std::string_view text, std::size_t at, char delimiter) {
  while (at < text.size() && text[at] != delimiter && (text[at] == ' ' || text[at] == '\r')) ++at;
  return at;
}

Field::End take_end(std::string_view& rest, std::size_t at) {
  const bool line = at == rest.size() || rest[at] == '\n';
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return line ? Field::End::kLine : Field::End::kDelimiter;
}

}  // namespace

std::string Field::unescaped() const {
  std::string result(text);
  if (doubled_quotes) absl::StrReplaceAll({{"\"\"", "\""}}, &result);
  return result;
}

Field take_field(std::string_view& rest, char delimiter) {
  const std::size_t open = skip_blanks(rest, 0, delimiter);
  std::size_t at = open;
  if (at == rest.size() || rest[at] != '"') {
    while (at < rest.size() && rest[at] != delimiter && rest[at] != '\n') ++at;
    const std::string_view text = rest.substr(0, at);
    return {text, take_end(rest, at)};
  }
  bool doubled = false;
  while ((at = rest.find('"', at + 1)) != kNowhere && rest.substr(at + 1).starts_with('"')) {
    doubled = true;
    ++at;
  }
  if (at == kNowhere) return {{}, Field::End::kOpenQuote};
  const std::string_view text = rest.substr(open + 1, at - open - 1);
  at = skip_blanks(rest, at + 1, delimiter);
  if (at < rest.size() && rest[at] != delimiter && rest[at] != '\n')
    return {{}, Field::End::kBadQuote};
  return {text, take_end(rest, at), doubled};
}

std::size_t record_length(std::string_view text, char delimiter, bool complete) {
  const std::size_t line_break = text.find('\n');
  if (line_break == kNowhere) return complete ? text.size() : 0;
  const std::size_t line = line_break + 1;
  if (text.substr(0, line).find('"') == kNowhere) return line;
  const std::string_view allowed = text.substr(0, std::max(line, kMaxQuotedBytes));
  std::string_view rest = allowed;
  Field::End end = Field::End::kDelimiter;
  bool broke_line = false;
  while (end == Field::End::kDelimiter) {
    const std::size_t before = rest.size();
    end = take_field(rest, delimiter).end;
    broke_line = rest.size() < before && *(rest.data() - 1) == '\n';
  }
  if (end == Field::End::kBadQuote) return line;
  const bool saw_all = complete && allowed.size() == text.size();
  if (end == Field::End::kLine && (broke_line || saw_all)) return allowed.size() - rest.size();
  return complete || text.size() > allowed.size() ? line : 0;
}

std::vector<std::string> split_record(std::string_view record, char delimiter) {
  std::vector<std::string> fields;
  for (Field field{{}, Field::End::kDelimiter}; field.end == Field::End::kDelimiter;) {
    field = take_field(record, delimiter);
    fields.emplace_back(trimmed(field.unescaped()));
  }
  return fields;
}

}  // namespace tauline::formats
