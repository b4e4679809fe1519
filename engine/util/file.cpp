#include "util/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "util/disk.hpp"

namespace tauline {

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

std::uint64_t File::size() const {
  struct stat status{};
  check(::fstat(descriptor_, &status), "examine");
  return static_cast<std::uint64_t>(status.st_size);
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

}  // namespace tauline
