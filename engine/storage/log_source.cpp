#include "storage/log_source.hpp"

#include <filesystem>

#include "storage/log_reader.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::storage {
namespace {

class LogSource : public sources::Source {
 public:
  LogSource(const std::string& folder, sources::Control& control)
      : folder_(folder), reader_(folder), control_(&control) {}

  std::optional<v1::Frame> next() override {
    const std::uint64_t expected = reader_.position();
    if (control_->stop || !reader_.next()) return std::nullopt;
    if (reader_.position() > expected + 1) {
      log_line("{}: entries {} to {} are no longer in the log (see --retain)", folder_, expected,
               reader_.position() - 2);
    }
    v1::Frame frame = reader_.frame();
    frame.clear_position();  // Its records are new to whoever reads them now.
    control_->bytes_read += frame.ByteSizeLong();
    return frame;
  }
  [[nodiscard]] bool live() const override { return false; }

 private:
  std::string folder_;
  LogReader reader_;
  sources::Control* control_;
};

}  // namespace

std::unique_ptr<sources::Source> open_log(const std::string& folder, sources::Control& control) {
  if (list_segments(folder).empty()) throw InputError("this folder holds no record log");
  return std::make_unique<LogSource>(folder, control);
}

}  // namespace tauline::storage
