#include "backend/cluster/part_position.hpp"

#include <algorithm>
#include <numeric>

#include "formats/limits.hpp"
#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

constexpr std::size_t kLongestFileName = 64;
constexpr unsigned kRowBits = 24;
static_assert(formats::kMaxFrameBytes <= 1U << kRowBits, "each row takes at least a byte");

}  // namespace

void check_file_name(const std::string& file) {
  if (file.empty() || file.size() > kLongestFileName)
    throw InputError("the file of a position has 1 to 64 bytes");
}

std::vector<std::uint64_t> absolute_line_ends(const v1::Frame& frame) {
  if (!frame.has_position()) return {};
  const v1::FilePosition& position = frame.position();
  const std::string_view data = frame.text().data();
  if (position.end() < data.size()) throw InputError("the frame's position is inside its own text");
  std::vector<std::uint64_t> ends;
  for (std::size_t end = 0; end < data.size();) {
    end = std::min(data.find('\n', end), data.size() - 1) + 1;
    ends.push_back(position.end() - data.size() + end);
  }
  if (position.line_ends().empty()) return ends;
  if (std::ssize(ends) != position.line_ends_size())
    throw InputError("the frame's position does not have one end for each line");
  std::partial_sum(position.line_ends().begin(), position.line_ends().end(), ends.begin());
  return ends;
}

v1::FilePosition position_of_lines(const v1::FilePosition& whole,
                                   std::span<const std::uint64_t> line_ends) {
  v1::FilePosition part;
  part.set_file(whole.file());
  part.set_generation(whole.generation());
  part.set_end(line_ends.back());
  part.mutable_line_ends()->Resize(static_cast<int>(line_ends.size()), 0);
  std::adjacent_difference(line_ends.begin(), line_ends.end(), part.mutable_line_ends()->begin());
  return part;
}

v1::FilePosition position_of_rows(const v1::FilePosition& whole, std::uint32_t last_row) {
  v1::FilePosition part;
  part.set_file(whole.file());
  char& last = part.mutable_file()->back();
  last = static_cast<char>(~static_cast<unsigned char>(last));
  part.set_generation(whole.generation());
  part.set_end((whole.end() << kRowBits) + last_row);
  return part;
}

bool can_append_lines(const v1::FilePosition& first, const v1::FilePosition& second) {
  return first.file() == second.file() && first.generation() == second.generation() &&
         !second.line_ends().empty() && second.line_ends(0) > first.end();
}

void append_lines(v1::FilePosition& first, const v1::FilePosition& second) {
  first.add_line_ends(second.line_ends(0) - first.end());
  first.mutable_line_ends()->Add(second.line_ends().begin() + 1, second.line_ends().end());
  first.set_end(second.end());
}

}  // namespace tauline::cluster
