#include "formats/splitter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/csv_fields.hpp"
#include "formats/field_index.hpp"
#include "formats/limits.hpp"
#include "formats/line_protocol.hpp"
#include "tauline/error.hpp"
#include "util/wire.hpp"

namespace tauline::formats {
namespace {

constexpr std::string_view kByteOrderMark = "\ufeff";

}  // namespace

Splitter::Splitter(std::vector<std::string> columns, v1::Dialect dialect)
    : columns_(std::move(columns)), dialect_(std::move(dialect)), tracker_(columns_) {}

void Splitter::push(std::string_view bytes) {
  buffer_.erase(0, std::exchange(used_, 0));
  const auto start = static_cast<std::ptrdiff_t>(buffer_.size());
  buffer_.append(bytes);
  if (lone_returns_) std::replace(buffer_.begin() + start, buffer_.end(), '\r', '\n');
}

void Splitter::restart() {
  stage_ = Stage::kStart;
  buffer_.clear();
  used_ = 0;
  line_ = 1;
  json_ = {};
  closed_ = false;
}

std::optional<v1::Frame> Splitter::next() {
  if (stage_ == Stage::kStart && !recognise()) return std::nullopt;
  if (stage_ == Stage::kBinary) return next_binary();
  if (dialect_.format() != v1::Dialect::JSON_LINES) check_line_length();
  if (stage_ == Stage::kHeader && !read_header()) return std::nullopt;
  return next_text();
}

bool Splitter::recognise() {
  if (buffer_.starts_with(kMagic)) {
    used_ = kMagic.size();
    stage_ = Stage::kBinary;
    return true;
  }
  if (buffer_.starts_with("\xff\xfe") || buffer_.starts_with("\xfe\xff") ||
      std::string_view(buffer_).substr(0, 64).contains('\0')) {
    throw InputError("this is not UTF-8 text or a tauline stream; save the file as UTF-8");
  }
  const std::size_t skipped = buffer_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const std::size_t first = buffer_.find_first_not_of(" \t\r\n\x1e[", skipped);
  const bool guess = dialect_.format() == v1::Dialect::FORMAT_UNSPECIFIED;
  const bool json =
      guess ? first != std::string_view::npos &&
                  (buffer_[first] == '{' || (buffer_[first] == ']' && buffer_.find('[') < first))
            : dialect_.format() == v1::Dialect::JSON_LINES;
  // JSON may be one line of any length.
  const std::size_t line_end = std::string_view(buffer_)
                                   .substr(0, json ? kMaxLineBytes : buffer_.size())
                                   .find_first_of("\r\n", first);
  if (!closed_ && !(json && buffer_.size() > kMaxLineBytes) &&
      (line_end == std::string_view::npos ||
       (buffer_[line_end] == '\r' && line_end + 1 == buffer_.size()))) {
    if (buffer_.size() > kMaxLineBytes) check_line_length();
    if (buffer_.size() > 2 * kMaxLineBytes) throw InputError("there is nothing but empty lines");
    return false;
  }
  if (buffer_.starts_with("AUTH ")) throw InputError("a token was sent, but none is set here");
  // A web page can post to any port, and its request must not pass for a title above a header.
  const std::string_view first_line = std::string_view(buffer_).substr(0, line_end);
  // A browser leaves no quote in its request line.
  const bool in_string =
      dialect_.format() == v1::Dialect::LINE_PROTOCOL && first_line.contains("=\"");
  if (!in_string && (first_line.ends_with(" HTTP/1.1") || first_line.ends_with(" HTTP/1.0"))) {
    throw InputError("this is an HTTP request; a server takes those at its --http address");
  }
  lone_returns_ =
      !in_string && line_end != std::string_view::npos && buffer_[line_end] == '\r' &&
      buffer_[std::min(buffer_.find_first_not_of('\r', line_end), buffer_.size())] != '\n';
  if (lone_returns_) std::ranges::replace(buffer_, '\r', '\n');
  if (guess) {
    format_guessed_ = true;
    dialect_.set_format(json ? v1::Dialect::JSON_LINES : v1::Dialect::CSV);
  }
  buffer_.erase(0, skipped);
  stage_ = dialect_.format() == v1::Dialect::CSV ? Stage::kHeader : Stage::kText;
  return true;
}

void Splitter::check_line_length() const {
  // Only a line that began in an earlier push can be this long.
  for (std::size_t start = 0; buffer_.size() - start > kMaxLineBytes;) {
    const std::size_t end = buffer_.find('\n', start);
    if (end - start > kMaxLineBytes) {
      throw InputError(fmt::format(
          "line {}: longer than the limit of {} bytes",
          line_ + count_line_breaks(std::string_view(buffer_).substr(0, start)), kMaxLineBytes));
    }
    start = end + 1;
  }
}

bool Splitter::read_header() {
  if (!header_.empty() && !starts_with_header(buffer_, columns_, dialect_.delimiter())) {
    stage_ = Stage::kText;
    return true;
  }
  const bool give_up = buffer_.size() > 2 * kMaxLineBytes;
  const std::optional<Header> header =
      find_header(buffer_, closed_ || give_up, columns_, dialect_.delimiter());
  if (!header) return false;
  if (header->is_json && format_guessed_) {
    dialect_.set_format(v1::Dialect::JSON_LINES);
    stage_ = Stage::kText;
    return true;
  }
  header_ = header->line;
  dialect_.set_delimiter(std::string(1, header->delimiter));
  sniffer_.emplace(*header, columns_);
  line_ += count_line_breaks(std::string_view(buffer_).substr(0, header->end));
  buffer_.erase(0, header->end);
  stage_ = Stage::kText;
  return true;
}

std::size_t Splitter::whole_records() const {
  if (closed_) return buffer_.size();
  const bool points = dialect_.format() == v1::Dialect::LINE_PROTOCOL;
  const std::size_t quote = sniffer_ || points ? buffer_.find('"') : std::string_view::npos;
  // Up to the first quote, every line break ends a record.
  std::size_t end = buffer_.rfind('\n', quote) + 1;
  while (quote != std::string_view::npos) {
    const std::string_view rest = std::string_view(buffer_).substr(end);
    const std::size_t length =
        points ? point_length(rest, false) : record_length(rest, dialect_.delimiter()[0], false);
    if (length == 0) break;
    end += length;
  }
  return end;
}

std::string Splitter::take_records() {
  std::string records;
  if (dialect_.format() == v1::Dialect::JSON_LINES) {
    buffer_.erase(0, json_.convert(buffer_, closed_, records));
  } else if (const std::size_t size = whole_records(); size > 0) {
    records = std::exchange(buffer_, buffer_.substr(size));
    records.resize(size);
  }
  return records;
}

std::optional<v1::Frame> Splitter::next_text() {
  if (ready_.empty()) {
    v1::Text text;
    text.set_data(take_records());
    if (text.data().empty()) return std::nullopt;
    if (sniffer_) sniffer_->sniff(text.data(), dialect_);
    *text.mutable_dialect() = dialect_;
    text.set_header(header_);
    text.set_first_line(line_);
    text.set_opens_file(!std::exchange(opened_, true));
    const bool json = dialect_.format() == v1::Dialect::JSON_LINES;
    text.set_opens_json_file(json && text.opens_file());
    line_ += count_line_breaks(text.data());
    json || sniffer_ ? tracker_.annotate(std::move(text), ready_)
                     : ready_.push_back(std::move(text));
  }
  v1::Frame frame;
  *frame.mutable_text() = std::move(ready_.front());
  ready_.pop_front();
  return frame;
}

std::optional<v1::Frame> Splitter::next_binary() {
  v1::Frame frame;
  const std::string_view rest = std::string_view(buffer_).substr(used_);
  const std::size_t size = parse_delimited(rest, kMaxFrameBytes, frame);
  used_ += size;
  if (size > 0) return frame;
  if (closed_ && !rest.empty()) throw InputError("the stream ends inside a frame");
  return std::nullopt;
}

std::vector<v1::Frame> frames_of(std::string_view bytes, std::vector<std::string> columns,
                                 const v1::Dialect& dialect) {
  Splitter splitter(std::move(columns), dialect);
  splitter.push(bytes);
  splitter.close();
  std::vector<v1::Frame> frames;
  while (std::optional<v1::Frame> frame = splitter.next()) frames.push_back(*std::move(frame));
  return frames;
}

}  // namespace tauline::formats
