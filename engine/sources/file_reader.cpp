#include "sources/file_reader.hpp"

#include <poll.h>
#include <unistd.h>

#include "formats/limits.hpp"
#include "tauline/error.hpp"

namespace tauline::sources {

FileReader::FileReader(File file, formats::Splitter splitter, bool growing, Control& control)
    : file_(std::move(file)),
      splitter_(std::move(splitter)),
      growing_(growing),
      control_(&control),
      raw_(formats::kReadBytes) {
  if (!growing && S_ISREG(file_.status().st_mode)) splitter_.set_modified_time(file_.modified());
}

std::optional<v1::Frame> FileReader::next() {
  while (true) {
    if (std::optional<v1::Frame> frame = splitter_.next()) return frame;
    if (control_->stop || closed_ || overwritten_) return std::nullopt;
    if (feed()) continue;
    if (growing_) return std::nullopt;
    close();
  }
}

void FileReader::close() {
  if (decompressor_ && !decompressor_->at_boundary())
    throw InputError("the compressed data is cut short");
  splitter_.close();
  closed_ = true;
}

formats::Splitter FileReader::next_splitter() const {
  formats::Splitter splitter = splitter_;
  splitter.restart();
  return splitter;
}

bool FileReader::feed() {
  if (decompressor_) {
    plain_.resize(formats::kReadBytes);
    const std::size_t count = decompressor_->run(compressed_, plain_);
    splitter_.push({plain_.data(), count});
    if (count > 0 || !compressed_.empty()) return true;
  }
  // A pipe may stay silent, and a stop must still be heard.
  pollfd waiting{file_.descriptor(), POLLIN, 0};
  if (::poll(&waiting, 1, kPollInterval.count()) <= 0) return true;
  const std::string_view bytes(raw_.data(), file_.read_some(raw_));
  overwritten_ = growing_ && !follows_last_read(bytes);
  if (bytes.empty() || overwritten_) return false;
  if (offset_ == 0) decompressor_ = Decompressor::for_start(bytes);
  offset_ += bytes.size();
  control_->bytes_read += bytes.size();
  decompressor_ ? void(compressed_ = bytes) : splitter_.push(bytes);
  return true;
}

bool FileReader::follows_last_read(std::string_view bytes) {
  constexpr std::size_t kCompared = 4096;
  std::string there(last_read_.size(), '\0');
  const auto start = static_cast<off_t>(offset_ - there.size());
  if (::pread(file_.descriptor(), there.data(), there.size(), start) != std::ssize(there) ||
      there != last_read_)
    return false;
  last_read_ += bytes.substr(bytes.size() - std::min(bytes.size(), kCompared));
  last_read_.erase(0, last_read_.size() - std::min(last_read_.size(), kCompared));
  return true;
}

}  // namespace tauline::sources
