#include "sources/source.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>

#include "storage/log_reader.hpp"
#include "tauline/error.hpp"

namespace tauline::sources {
namespace {

class LogSource : public Source {
 public:
  LogSource(const std::string& folder, Control& control)
      : folder_(folder), reader_(folder), control_(&control) {}

  std::optional<v1::Frame> next() override {
    const std::uint64_t expected = reader_.position();
    if (control_->stop || !reader_.next()) return std::nullopt;
    if (reader_.position() > expected + 1) {
      spdlog::warn("{}: entries {} to {} are no longer in the log (see --retain)", folder_,
                   expected, reader_.position() - 2);
    }
    v1::Frame frame = reader_.frame();
    control_->bytes_read += frame.ByteSizeLong();
    return frame;
  }
  [[nodiscard]] bool live() const override { return false; }

 private:
  std::string folder_;
  storage::LogReader reader_;
  Control* control_;
};

}  // namespace

std::unique_ptr<Source> open_source(const std::string& path, const ReadOptions& options,
                                    Control& control) {
  std::unique_ptr<Source> source;
  if (path == "-" || !std::filesystem::is_directory(path)) {
    source = open_file(path, options, control);
  } else if (storage::list_segments(path).empty()) {
    throw InputError("this folder holds no record log");
  } else if (options.follow) {
    throw InputError("--follow takes a file, not a record log");
  } else {
    source = std::make_unique<LogSource>(path, control);
  }
  return options.speed > 0 ? paced(std::move(source), options, control) : std::move(source);
}

}  // namespace tauline::sources
