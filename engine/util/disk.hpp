#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <string_view>

namespace tauline {

/// The system calls by which a File changes the disk. A test overrides them to inject faults.
class Disk {
 public:
  constexpr Disk() = default;
  Disk(const Disk&) = delete;
  Disk(Disk&&) = delete;
  Disk& operator=(const Disk&) = delete;
  Disk& operator=(Disk&&) = delete;
  virtual ~Disk() = default;

  virtual ssize_t write(int descriptor, std::string_view bytes) {
    return ::write(descriptor, bytes.data(), bytes.size());
  }
  virtual int sync(int descriptor) { return ::fdatasync(descriptor); }

  /// The one that every File uses.
  static std::atomic<Disk*>& current() {
    static constinit Disk real;
    static constinit std::atomic<Disk*> disk = &real;
    return disk;
  }
};

}  // namespace tauline
