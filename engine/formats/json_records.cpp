#include "formats/json_records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "formats/field_index.hpp"
#include "formats/limits.hpp"
#include "tauline/error.hpp"

namespace tauline::formats {
namespace {

constexpr std::uint64_t kMostPendingLines = 1U << 16U;

/// Where the string that opens at `at` ends: at its closing quote, a line break or the text's end.
std::size_t json_string_end(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size() && text[at + 1] != '\n') ++at;
  }
  return at;
}

/// The length of the object that starts the text, on a line with this indent. One that was cut off
/// ends at a line break in a string, or before the next line that opens an object as far left.
std::optional<std::size_t> object_length(std::string_view text, std::size_t indent) {
  const std::size_t second = text.find_first_not_of(" \t\r", 1);
  const bool brace_alone = second < text.size() && text[second] == '\n';
  // Without any indents, a nested object may open at the left too.
  bool nested_are_indented = !brace_alone;
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      at = json_string_end(text, at);
      if (!brace_alone && at < text.size() && text[at] == '\n') return at;
    } else if (text[at] == '{' || text[at] == '[') {
      ++depth;
    } else if (text[at] == '}' || text[at] == ']') {
      if (--depth == 0) return at + 1;
    }
    if (at == text.size() || text[at] != '\n') continue;
    const std::size_t next = text.find_first_not_of(" \t", at + 1);
    if (next == std::string_view::npos) break;
    if (next - at - 1 > indent) {
      nested_are_indented = true;
    } else if (nested_are_indented && text[next] == '{') {
      return at;
    }
  }
  return std::nullopt;
}

/// The length of anything else: the rest of its line, or of its element in an array.
std::optional<std::size_t> other_length(std::string_view text, bool in_array) {
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (in_array && text[at] == '"') at = json_string_end(text, at);
    if (at == text.size()) break;
    const char c = text[at];
    if (c == '\n' || (in_array && depth == 0 && (c == ',' || c == ']'))) return at;
    if (c == '{' || c == '[') ++depth;
    if ((c == '}' || c == ']') && depth > 0) --depth;
  }
  return std::nullopt;
}

}  // namespace

std::size_t JsonRecords::convert(std::string_view input, bool complete, std::string& lines) {
  lines.reserve(lines.size() + input.size());
  std::string_view rest = input;
  while (!rest.empty()) {
    std::size_t size = 0;
    if (line_by_line_ && line_is_blank_ && indent_ == 0) {
      if (!complete && rest.size() <= kMaxLineBytes && !rest.contains('\n')) break;
      size = take_lines(rest, lines);
    }
    if (size == 0) size = take_token(rest, complete, lines);
    if (size == 0) break;
    rest.remove_prefix(size);
  }
  return input.size() - rest.size();
}

// JSON Lines is copied without a look inside its lines.
std::size_t JsonRecords::take_lines(std::string_view rest, std::string& lines) {
  std::size_t size = 0;
  while (rest.substr(size).starts_with('{')) {
    const std::size_t end = rest.find('\n', size);
    if (end == std::string_view::npos || end - size > kMaxLineBytes) break;
    const std::size_t last = rest[end - 1] == '\r' ? end - 2 : end - 1;
    if (rest[last] != '}') break;
    catch_up(lines);
    lines.append(rest.substr(size, last + 1 - size)) += '\n';
    ++lines_written_;
    ++lines_read_;
    size = end + 1;
  }
  return size;
}

std::size_t JsonRecords::take_token(std::string_view rest, bool complete, std::string& lines) {
  constexpr std::string_view kMark = "\ufeff";  // As in files that were joined end to end.
  switch (rest[0]) {
    case '\n':
      end_line(lines);
      return 1;
    case ' ':
    case '\t':
      if (line_is_blank_) ++indent_;
      return 1;
    case '\r':
    case ',':
    case '\x1e':  // Starts each record of a JSON text sequence, RFC 7464.
      return 1;
    case ']':
      if (open_arrays_ > 0) --open_arrays_;
      return 1;
    case '[': {
      // A line such as "[INFO] started" opens no array.
      std::size_t next = rest.substr(0, kMaxLineBytes).find_first_not_of(" \t\r[", 1);
      if (next == std::string_view::npos && !complete && rest.size() < kMaxLineBytes) return 0;
      if (next == std::string_view::npos) next = std::min(rest.size(), kMaxLineBytes);
      if (next < rest.size() && !std::string_view("{]\n").contains(rest[next])) break;
      open_arrays_ += static_cast<std::size_t>(std::ranges::count(rest.substr(0, next), '['));
      line_is_blank_ = line_by_line_ = record_fills_line_ = false;
      return next;
    }
    default:
      if (rest.starts_with(kMark)) return kMark.size();
  }
  return take_record(rest, complete, lines);
}

std::size_t JsonRecords::take_record(std::string_view rest, bool complete, std::string& lines) {
  const std::string_view allowed = rest.substr(0, kMaxLineBytes + 1);
  const std::optional<std::size_t> length =
      rest[0] == '{' ? object_length(allowed, indent_) : other_length(allowed, open_arrays_ > 0);
  if (!length && allowed.size() > kMaxLineBytes) {
    throw InputError(fmt::format("line {}: a record is longer than the limit of {} bytes",
                                 lines_read_ + 1, kMaxLineBytes));
  }
  if (!length && !complete) return 0;
  const std::string_view record = rest.substr(0, length.value_or(rest.size()));
  catch_up(lines);
  // Blanks after a record that was cut off may turn out to stand between records.
  const std::string_view kept = record.substr(0, record.find_last_not_of(" \t\r\n") + 1);
  lines += kept;
  const std::size_t breaks = count_line_breaks(record);
  if (breaks > 0) std::replace(lines.end() - std::ssize(kept), lines.end(), '\n', ' ');
  if (length) lines += '\n';
  ++lines_written_;
  lines_read_ += breaks;
  record_fills_line_ = line_is_blank_ && breaks == 0 && open_arrays_ == 0 && rest[0] == '{';
  line_is_blank_ = line_by_line_ = false;
  return record.size();
}

void JsonRecords::end_line(std::string& lines) {
  ++lines_read_;
  if (!line_is_blank_) line_by_line_ = record_fills_line_;
  line_is_blank_ = true;
  indent_ = 0;
  if (lines_read_ > lines_written_ + kMostPendingLines) catch_up(lines);
}

// Empty lines wait for the next record, since those that end an array vanish when it grows.
void JsonRecords::catch_up(std::string& lines) {
  if (lines_written_ >= lines_read_) return;
  lines.append(lines_read_ - lines_written_, '\n');
  lines_written_ = lines_read_;
}

}  // namespace tauline::formats
