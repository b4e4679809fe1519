#include "sources/file_positions.hpp"

#include <algorithm>
#include <ranges>

#include "tauline/error.hpp"

namespace tauline::sources {

std::uint64_t length_of(const v1::Frame& frame) {
  return frame.has_text() ? frame.text().data().size() : 1;
}

bool drop_before(std::uint64_t end, v1::Frame& frame) {
  const v1::FilePosition& position = frame.position();
  if (position.end() <= end) {
    frame.clear_records();
    return true;
  }
  if (!frame.has_text()) return false;
  const std::string_view data = frame.text().data();
  std::size_t bytes = 0;
  int lines = 0;
  const auto drop_line = [&] {
    bytes = std::min(data.find('\n', bytes), data.size() - 1) + 1;
    ++lines;
  };
  if (position.line_ends().empty()) {
    if (position.end() < data.size()) throw InputError("a frame is longer than its position");
    const std::uint64_t start = position.end() - data.size();
    while (data.find('\n', bytes) < end - std::min(end, start)) drop_line();
  } else {
    std::uint64_t reached = 0;
    while (lines < position.line_ends_size() && (reached += position.line_ends(lines)) <= end)
      drop_line();
    auto& line_ends = *frame.mutable_position()->mutable_line_ends();
    line_ends.erase(line_ends.begin(), line_ends.begin() + lines);
    if (!line_ends.empty()) line_ends[0] = reached;
  }
  if (lines == 0) return false;
  v1::Text& text = *frame.mutable_text();
  text.mutable_data()->erase(0, bytes);
  text.set_first_line(text.first_line() + static_cast<std::uint64_t>(lines));
  text.clear_opens_file();
  text.clear_opens_json_file();
  return true;
}

void FilePositions::load(const v1::StateHeader& header) {
  for (const v1::FilePosition& position : header.files()) note(position);
}

void FilePositions::store_in(v1::StateHeader& header) const {
  for (const v1::FilePosition& position : std::views::values(by_age_))
    *header.add_files() = position;
}

std::optional<v1::FilePosition> FilePositions::find(const std::string& file) const {
  const auto found = ages_.find(file);
  return found == ages_.end() ? std::nullopt : std::optional(by_age_.at(found->second));
}

bool FilePositions::drop_applied(v1::Frame& frame) const {
  constexpr std::size_t kLongestFileName = 64;
  if (!frame.has_position()) return false;
  if (frame.position().file().size() > kLongestFileName)
    throw InputError("a position's file has at most 64 bytes");
  const std::optional<v1::FilePosition> applied = find(frame.position().file());
  return applied && applied->generation() == frame.position().generation() &&
         drop_before(applied->end(), frame);
}

void FilePositions::note(const v1::FilePosition& position) {
  if (position.end() == 0) return;
  const std::optional<v1::FilePosition> known = find(position.file());
  if (known && known->generation() == position.generation() && known->end() >= position.end())
    return;
  const std::uint64_t age = by_age_.empty() ? 1 : by_age_.rbegin()->first + 1;
  by_age_.erase(std::exchange(ages_[position.file()], age));
  (by_age_[age] = position).clear_line_ends();
  if (by_age_.size() <= kMostRemembered) return;
  ages_.erase(by_age_.begin()->second.file());
  by_age_.erase(by_age_.begin());
}

}  // namespace tauline::sources
