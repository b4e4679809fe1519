#include "backend/local/forecast_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>
#include <vector>

#include "backend/forecast_sink.hpp"

namespace tauline::backend {
namespace {

namespace fs = std::filesystem;
constexpr std::uint64_t kTailBytes = 128;
constexpr std::chrono::milliseconds kWaitForReader(50);

std::string tail_before(const File& file, std::uint64_t end) {
  std::string tail(std::min(end, kTailBytes), '\0');
  file.seek(end - tail.size());
  tail.resize(file.read(tail));
  return tail;
}

/// 0 unless it is a regular file.
std::uint64_t inode_at(const fs::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

std::optional<ForecastFile::End> end_of(const fs::path& path, const v1::ForecastPosition& from) {
  if (inode_at(path) == 0 || ::access(path.c_str(), R_OK | W_OK) != 0) return std::nullopt;
  const File file(path, O_RDONLY);
  if (tail_before(file, from.size()) != from.tail()) return std::nullopt;
  ForecastFile::End end{path, from.lines(), from.size()};
  std::vector<char> room(1U << 16U);
  for (std::uint64_t offset = from.size();; offset += room.size()) {
    const std::string_view part(room.data(), file.read(room));
    end.lines += static_cast<std::uint64_t>(std::ranges::count(part, '\n'));
    if (part.contains('\n')) end.size = offset + part.rfind('\n') + 1;
    if (part.size() < room.size()) return end;
  }
}

}  // namespace

std::optional<ForecastFile::End> ForecastFile::find_end(
    const v1::ForecastPosition& position) const {
  if (position.size() == 0 || path_ == "-") return std::nullopt;
  if (inode_at(path_) != position.inode()) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(resolved(path_).parent_path(), ignored)) {
      if (inode_at(entry.path()) != position.inode()) continue;
      if (auto end = end_of(entry.path(), position)) return end;
    }
  }
  // A copy of the file has another inode.
  return end_of(path_, position);
}

void ForecastFile::open(bool truncate) {
  if (path_ == "-") {
    file_ = std::make_shared<File>(STDOUT_FILENO, "standard output");
  } else if (!fs::exists(path_) || fs::is_regular_file(path_)) {
    return open_regular(truncate);
  } else {
    try {
      file_ = std::make_shared<File>(path_, O_WRONLY | O_NONBLOCK);
    } catch (const std::system_error& error) {
      if (error.code() == std::errc::no_such_device_or_address && fs::is_fifo(path_)) return;
      throw;
    }
  }
  if (truncate || file_->size() == 0) unwritten_header_ = header_;
}

void ForecastFile::open_regular(bool truncate) {
  file_ = std::make_shared<File>(open_for_forecasts(path_, O_RDWR | O_CREAT | O_APPEND));
  regular_ = true;
  if (truncate) file_->truncate(0);
  if (file_->size() == 0) {
    file_->write(header_);
  } else if (!tail_before(*file_, file_->size()).ends_with('\n')) {
    file_->write("\n");
  }
}

void ForecastFile::follow_path() {
  const struct stat status = file_->status();
  if (inode_at(path_) == status.st_ino) {
    if (status.st_size == 0) file_->write(header_);
    return;
  }
  file_->sync();
  try {
    open_regular(false);
  } catch (const std::system_error&) {
    // Whoever rotates the file may have yet to create the next one; the old one serves until then.
    if (status.st_nlink == 0) throw;
  }
}

bool ForecastFile::prepare() {
  if (!file_) open(false);
  if (!file_) {
    std::this_thread::sleep_for(kWaitForReader);
    return false;
  }
  if (regular_) follow_path();
  if (!unwritten_header_.empty()) unwritten_header_.remove_prefix(write_some(unwritten_header_));
  return unwritten_header_.empty();
}

std::size_t ForecastFile::write_some(std::string_view lines) {
  if (!regular_) {
    pollfd writable{file_->descriptor(), POLLOUT, 0};
    if (::poll(&writable, 1, kWaitForReader.count()) <= 0) return 0;
    // A writable pipe takes this much at once, so its reader never gets part of a line.
    lines = lines.substr(0, PIPE_BUF);
    if (lines.contains('\n')) lines = lines.substr(0, lines.rfind('\n') + 1);
    const ssize_t count = ::write(file_->descriptor(), lines.data(), lines.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == EAGAIN || errno == EINTR) return 0;
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + file_->path().string());
  }
  file_->write(lines);
  return lines.size();
}

void ForecastFile::describe(v1::ForecastPosition& position) const {
  struct stat status{};
  if (regular_) status = file_->status();
  position.set_inode(status.st_ino);
  position.set_size(static_cast<std::uint64_t>(status.st_size));
  position.set_tail(regular_ ? tail_before(*file_, position.size()) : "");
}

}  // namespace tauline::backend
