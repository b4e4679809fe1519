#include "util/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <ratio>
#include <system_error>
#include <tuple>

#include "util/disk.hpp"
#include "util/unique_name.hpp"

namespace tauline {
namespace {

constexpr std::string_view kDraftSuffix = ".part";

/// Shortened, so that the draft of a file with the longest name still has a valid one.
std::string draft_prefix(const std::filesystem::path& target) {
  return target.filename().string().substr(0, 200) + '.';
}

}  // namespace

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  check(descriptor_, "open");
}

File::File(int descriptor, std::filesystem::path name)
    : path_(std::move(name)), descriptor_(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {
  check(descriptor_, "open");
}

File File::of(std::string_view bytes, std::filesystem::path name) {
  File file;
  file.path_ = std::move(name);
  file.descriptor_ = ::memfd_create("tauline", MFD_CLOEXEC);
  file.check(file.descriptor_, "open");
  file.write(bytes);
  file.seek(0);
  return file;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::check(std::int64_t result, const char* action) const {
  if (result >= 0) return;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, path_.string()));
}

struct stat File::status() const {
  struct stat found{};
  check(::fstat(descriptor_, &found), "examine");
  return found;
}

std::uint64_t File::size() const { return static_cast<std::uint64_t>(status().st_size); }

std::int64_t File::modified() const {
  const timespec time = status().st_mtim;
  return (time.tv_sec * std::nano::den) + time.tv_nsec;
}

bool File::try_lock() const {
  // A file system without locks is not a reason to refuse the file.
  return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

std::size_t File::read_some(std::span<char> room) const {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, room.data(), room.size()));
  check(count, "read");
  return static_cast<std::size_t>(count);
}

std::size_t File::read(std::span<char> room) const {
  std::size_t filled = 0;
  for (std::size_t count = 1; count > 0 && filled < room.size(); filled += count) {
    count = read_some(room.subspan(filled));
  }
  return filled;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(Disk::current().load()->write(descriptor_, bytes));
    check(count, "write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::seek(std::uint64_t offset) const {
  check(::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET), "seek in");
}

void File::truncate(std::uint64_t size) const {
  check(::ftruncate(descriptor_, static_cast<off_t>(size)), "shorten");
}

void File::sync() const { check(Disk::current().load()->sync(descriptor_), "write"); }

void sync_folder_of(const std::filesystem::path& path) {
  File(std::filesystem::absolute(path).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

std::filesystem::path resolved(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path target = fs::absolute(path);
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links)
    target = target.parent_path() / fs::read_symlink(target);
  const fs::path canonical = fs::weakly_canonical(target, error);
  if (!error) target = canonical;
  return target.has_filename() ? target : target.parent_path();
}

void replace_file(const std::filesystem::path& path,
                  const std::function<void(const File&)>& write) {
  const std::filesystem::path target = resolved(path);
  const File draft(target.parent_path() /
                       fmt::format("{}{:.8}{}", draft_prefix(target), unique_name(), kDraftSuffix),
                   O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (struct stat old{}; ::stat(target.c_str(), &old) == 0) {
      if (::fchown(draft.descriptor(), old.st_uid, old.st_gid) != 0)
        std::ignore = ::fchown(draft.descriptor(), static_cast<uid_t>(-1), old.st_gid);
      ::fchmod(draft.descriptor(), old.st_mode & ALLPERMS);
    }
    write(draft);
    draft.sync();
    std::filesystem::rename(draft.path(), target);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(draft.path(), ignored);
    throw;
  }
  sync_folder_of(target);
}

void remove_drafts_of(const std::filesystem::path& path) {
  const std::filesystem::path target = resolved(path);
  for (const auto& entry : std::filesystem::directory_iterator(target.parent_path())) {
    const std::string name = entry.path().filename();
    if (name.starts_with(draft_prefix(target)) && name.ends_with(kDraftSuffix))
      std::filesystem::remove(entry.path());
  }
}

}  // namespace tauline
