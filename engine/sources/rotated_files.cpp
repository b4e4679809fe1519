#include "sources/rotated_files.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "util/text.hpp"

namespace tauline::sources {
namespace {

namespace fs = std::filesystem;

/// The digits that rotation has put into the name; empty if it is another file's.
std::string rotation_number(const fs::path& log, std::string_view name) {
  const std::string stem = log.stem();
  const std::string extension = log.extension();
  if (!name.starts_with(stem)) return {};
  name.remove_prefix(stem.size());
  if (name.starts_with(extension)) {
    name.remove_prefix(extension.size());
  } else if (name.ends_with(extension)) {
    name.remove_suffix(extension.size());
  }
  if (name.find_first_of("._-") != 0 || name.find_first_not_of("0123456789._-:TZ") != name.npos)
    return {};
  return name | std::views::filter(is_digit) | std::ranges::to<std::string>();
}

/// Rises towards the newest: a count falls that way, and a date rises.
double recency_of(const std::string& number) {
  constexpr std::size_t kLongestCount = 3;
  return number.size() <= kLongestCount ? -std::stod(number) : std::stod("0." + number);
}

}  // namespace

bool same_inode(const File& a, const File& b) {
  return a.status().st_ino == b.status().st_ino && a.status().st_dev == b.status().st_dev;
}

RotatedFiles::RotatedFiles(const fs::path& log) : name_(log.filename()) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::absolute(log).parent_path(), ignored)) {
    fs::path plain = entry.path();
    const bool compressed = plain.extension() == ".gz" || plain.extension() == ".zst";
    if (compressed) plain.replace_extension();
    std::string series = plain.filename();
    std::string number = rotation_number(log, series);
    // While it is being compressed, a file is there twice.
    if (number.empty() || !entry.is_regular_file(ignored) ||
        (compressed && fs::exists(plain, ignored)))
      continue;
    try {
      File file(entry.path(), O_RDONLY);
      const auto modified = file.modified();
      series = series | std::views::filter(std::not_fn(is_digit)) | std::ranges::to<std::string>();
      files_.push_back(
          {std::move(file), std::move(series), std::move(number), compressed, modified});
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): gone, or not this user's.
    }
  }
  // Compressing may change a file's time, and then only the names tell the order.
  const bool by_time = std::ranges::none_of(files_, &Rotated::compressed);
  std::ranges::sort(files_, {}, [by_time](const Rotated& rotated) {
    return std::tuple(std::string_view(rotated.series), by_time ? rotated.modified : 0,
                      recency_of(rotated.number));
  });
}

std::vector<File> RotatedFiles::take_from(const std::function<bool(const File&)>& test) {
  std::vector<File> taken;
  const auto newest = std::ranges::find_if(std::views::reverse(files_), test, &Rotated::file);
  if (newest == files_.rend()) return taken;
  for (Rotated& rotated : std::ranges::subrange(std::prev(newest.base()), files_.end())) {
    if (rotated.series == newest->series) taken.push_back(std::move(rotated.file));
  }
  files_.clear();
  return taken;
}

std::vector<File> RotatedFiles::take_newer_than(const File& file) {
  std::vector<File> taken;
  for (Rotated& rotated : files_) {
    if (!rotated.compressed && rotated.file.path().filename().string().starts_with(name_) &&
        rotated.modified > file.modified())
      taken.push_back(std::move(rotated.file));
  }
  files_.clear();
  return taken;
}

}  // namespace tauline::sources
