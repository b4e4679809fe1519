#include <fcntl.h>
#include <unistd.h>

#include "sources/file_reader.hpp"
#include "sources/position_tracker.hpp"
#include "sources/source.hpp"

namespace tauline::sources {
namespace {

/// Reads a file or a pipe to its end.
class FileSource : public Source {
 public:
  FileSource(const std::string& path, const ReadOptions& options, Control& control)
      : live_(!std::filesystem::is_regular_file(path == "-" ? "/dev/stdin" : path)),
        reader_(path == "-" ? File(STDIN_FILENO, "standard input") : File(path, O_RDONLY),
                {options.columns, options.dialect}, false, control) {
    if (!options.position_of || live_ || path == "-") return;
    const auto resumed =
        find_position(path, reader_.file(), reader_.next_splitter(), options.position_of);
    if (resumed && resumed->end() > 0) ++control.resumed_files;
    tracker_.emplace(path, resumed, options.columns);
  }

  std::optional<v1::Frame> next() override {
    while (std::optional<v1::Frame> frame = reader_.next()) {
      frame->clear_position();  // A binary file may bring its own.
      if (!tracker_ || tracker_->stamp(*frame)) return frame;
    }
    return std::nullopt;
  }
  [[nodiscard]] bool live() const override { return live_; }

 private:
  bool live_;
  FileReader reader_;
  std::optional<PositionTracker> tracker_;
};

}  // namespace

std::unique_ptr<Source> open_file(const std::string& path, const ReadOptions& options,
                                  Control& control) {
  if (options.follow && path != "-" && std::filesystem::is_regular_file(path))
    return follow_file(path, options, control);
  return std::make_unique<FileSource>(path, options, control);
}

}  // namespace tauline::sources
