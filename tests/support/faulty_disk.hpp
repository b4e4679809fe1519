#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdint>

#include "util/disk.hpp"

namespace tauline::test {

/// Stands in for the disk while it lives.
class FaultyDisk : public Disk {
 public:
  static constexpr std::size_t kUnlimited = SIZE_MAX;

  FaultyDisk() : before_(current().exchange(this)) {}
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk(FaultyDisk&&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  FaultyDisk& operator=(FaultyDisk&&) = delete;
  ~FaultyDisk() override { current() = before_; }

  ssize_t write(int descriptor, std::string_view bytes) override {
    if (room == 0) return fail(ENOSPC);
    const std::size_t count = std::min({bytes.size(), room.load(), most_at_once.load()});
    room -= count;
    return Disk::write(descriptor, bytes.substr(0, count));
  }
  int sync(int descriptor) override { return syncs_fail ? fail(EIO) : Disk::sync(descriptor); }

  std::atomic<std::size_t> room = kUnlimited;  ///< Bytes until the disk is full.
  std::atomic<std::size_t> most_at_once = kUnlimited;
  std::atomic<bool> syncs_fail = false;

 private:
  static int fail(int error) {
    errno = error;
    return -1;
  }

  Disk* before_;
};

}  // namespace tauline::test
