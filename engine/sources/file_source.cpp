#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "formats/limits.hpp"
#include "formats/splitter.hpp"
#include "sources/decompressor.hpp"
#include "sources/source.hpp"
#include "tauline/error.hpp"
#include "util/file.hpp"

namespace tauline::sources {
namespace {

constexpr std::chrono::milliseconds kPollInterval(50);
// A writer goes on with the old file for a moment after it is renamed.
constexpr int kQuietLooksBeforeMovingOn = 4;

class FileSource : public Source {
 public:
  FileSource(const std::string& path, const ReadOptions& options, Control& control)
      : file_(path == "-" ? File(STDIN_FILENO, "standard input") : File(path, O_RDONLY)),
        follow_(options.follow && path != "-" && std::filesystem::is_regular_file(path)),
        live_(follow_ || !std::filesystem::is_regular_file(path == "-" ? "/dev/stdin" : path)),
        splitter_(options.columns, options.dialect),
        control_(&control) {}

  std::optional<v1::Frame> next() override {
    while (true) {
      if (std::optional<v1::Frame> frame = splitter_.next()) return frame;
      if (control_->stop || (ended_ && !follow_)) return std::nullopt;
      if (ended_) reopen();
      feed();
    }
  }
  [[nodiscard]] bool live() const override { return live_; }

 private:
  void feed() {
    if (decompressor_) {
      plain_.resize(formats::kReadBytes);
      const std::size_t count = decompressor_->run(compressed_, plain_);
      splitter_.push({plain_.data(), count});
      if (count > 0 || !compressed_.empty()) return;
    }
    // A pipe may stay silent, and a stop must still be heard.
    pollfd waiting{file_.descriptor(), POLLIN, 0};
    if (::poll(&waiting, 1, kPollInterval.count()) <= 0) return;
    const std::size_t count = file_.read_some(raw_);
    if (count == 0) return reach_end();
    const std::string_view bytes(raw_.data(), count);
    if (offset_ == 0) decompressor_ = Decompressor::for_start(bytes);
    offset_ += count;
    quiet_looks_ = 0;
    control_->bytes_read += count;
    decompressor_ ? void(compressed_ = bytes) : splitter_.push(bytes);
  }

  void reach_end() {
    if (follow_ && !rotated()) return std::this_thread::sleep_for(kPollInterval);
    if (decompressor_ && !decompressor_->at_boundary()) {
      throw InputError("the compressed data is cut short");
    }
    splitter_.close();
    ended_ = true;
  }

  bool rotated() {
    struct stat named{};
    struct stat held{};
    if (::stat(file_.path().c_str(), &named) != 0 || ::fstat(file_.descriptor(), &held) != 0) {
      return false;
    }
    if (named.st_ino == held.st_ino && named.st_dev == held.st_dev) {
      return std::cmp_less(held.st_size, offset_);
    }
    return named.st_size > 0 && ++quiet_looks_ > kQuietLooksBeforeMovingOn;
  }

  void reopen() {
    file_ = File(file_.path(), O_RDONLY);
    splitter_.restart();
    decompressor_.reset();
    offset_ = 0;
    ended_ = false;
  }

  File file_;
  bool follow_;
  bool live_;
  formats::Splitter splitter_;
  Control* control_;
  std::unique_ptr<Decompressor> decompressor_;
  std::vector<char> raw_ = std::vector<char>(formats::kReadBytes);
  std::vector<char> plain_;
  std::string_view compressed_;
  std::uint64_t offset_ = 0;
  int quiet_looks_ = 0;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Source> open_file(const std::string& path, const ReadOptions& options,
                                  Control& control) {
  return std::make_unique<FileSource>(path, options, control);
}

}  // namespace tauline::sources
