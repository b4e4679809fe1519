#include "formats/splitter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/csv_fields.hpp"
#include "formats/field_index.hpp"
#include "formats/limits.hpp"
#include "tauline/error.hpp"
#include "util/wire.hpp"

namespace tauline::formats {
namespace {

constexpr std::string_view kByteOrderMark = "\ufeff";

}  // namespace

Splitter::Splitter(std::vector<std::string> columns, v1::Dialect dialect)
    : columns_(std::move(columns)), dialect_(std::move(dialect)) {}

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
  closed_ = false;
}

std::optional<v1::Frame> Splitter::next() {
  if (stage_ == Stage::kStart && !recognise()) return std::nullopt;
  if (stage_ == Stage::kBinary) return next_binary();
  check_line_length();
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
      std::string_view(buffer_).substr(0, 64).find('\0') != std::string_view::npos) {
    throw InputError("this is not UTF-8 text or a tauline stream; save the file as UTF-8");
  }
  const std::size_t skipped = buffer_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const std::size_t first = buffer_.find_first_not_of(" \t\r\n[", skipped);
  const std::size_t line_end = buffer_.find_first_of("\r\n", first);
  if (!closed_ && (line_end == std::string_view::npos ||
                   (buffer_[line_end] == '\r' && line_end + 1 == buffer_.size()))) {
    if (buffer_.size() > kMaxLineBytes) check_line_length();
    if (buffer_.size() > 2 * kMaxLineBytes) throw InputError("there is nothing but empty lines");
    return false;
  }
  if (buffer_.starts_with("AUTH ")) throw InputError("a token was sent, but none is set here");
  // A web page can post to any port, and its request must not pass for a title above a header.
  const std::string_view first_line = std::string_view(buffer_).substr(0, line_end);
  if (first_line.ends_with(" HTTP/1.1") || first_line.ends_with(" HTTP/1.0")) {
    throw InputError("this is an HTTP request; a server takes those at its --http address");
  }
  lone_returns_ =
      line_end != std::string_view::npos && buffer_[line_end] == '\r' &&
      buffer_[std::min(buffer_.find_first_not_of('\r', line_end), buffer_.size())] != '\n';
  if (lone_returns_) std::ranges::replace(buffer_, '\r', '\n');
  if (dialect_.format() == v1::Dialect::FORMAT_UNSPECIFIED) {
    format_guessed_ = true;
    const bool json = first != std::string_view::npos && buffer_[first] == '{';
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
  const std::size_t quote = sniffer_ ? buffer_.find('"') : std::string_view::npos;
  // Up to the first quote, every line break ends a record.
  std::size_t end = buffer_.rfind('\n', quote) + 1;
  while (quote != std::string_view::npos) {
    const std::size_t length =
        record_length(std::string_view(buffer_).substr(end), dialect_.delimiter()[0], false);
    if (length == 0) break;
    end += length;
  }
  return end;
}

std::optional<v1::Frame> Splitter::next_text() {
  const std::size_t size = whole_records();
  if (size == 0) return std::nullopt;
  v1::Frame frame;
  v1::Text& text = *frame.mutable_text();
  text.set_data(std::exchange(buffer_, buffer_.substr(size)));
  text.mutable_data()->resize(size);
  if (sniffer_) sniffer_->sniff(text.data(), dialect_);
  *text.mutable_dialect() = dialect_;
  text.set_header(header_);
  text.set_first_line(line_);
  text.set_opens_file(!std::exchange(opened_, true));
  line_ += count_line_breaks(text.data());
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
