#include <fcntl.h>

#include <deque>
#include <thread>

#include "sources/file_reader.hpp"
#include "sources/position_tracker.hpp"
#include "sources/rotated_files.hpp"
#include "sources/source.hpp"

namespace tauline::sources {
namespace {

// How long a file must be still before the follower leaves it. A writer goes on with the old file
// for a moment after it is renamed, and a copy takes time to catch up with its original.
constexpr int kQuietPolls = 5;

/// Reads a growing log, and every file that it is rotated to before the reader gets there.
class Follower : public Source {
 public:
  Follower(std::filesystem::path path, const ReadOptions& options, Control& control)
      : path_(std::move(path)), columns_(options.columns), control_(&control) {
    const formats::Splitter splitter(options.columns, options.dialect);
    File current(path_, O_RDONLY);
    std::optional<v1::FilePosition> resumed;
    const auto was_read = [&](const File& file) {
      return options.position_of &&
             (resumed = find_position(path_, file, splitter, options.position_of));
    };
    if (!was_read(current) && options.position_of && options.read_rotated)
      queue(RotatedFiles(path_).take_from(was_read));
    waiting_.push_back(std::move(current));
    if (resumed) ++control.resumed_files;
    start_next(splitter, resumed);
  }

  std::optional<v1::Frame> next() override {
    while (true) {
      if (std::optional<v1::Frame> frame = reader_->next()) {
        if (tracker_->stamp(*frame)) return frame;
      } else if (control_->stop) {
        return std::nullopt;
      } else if (reader_->closed()) {
        start_next(reader_->next_splitter(), std::nullopt);
      } else if (!waiting_.empty()) {
        reader_->close();
      } else if (!find_successors()) {
        std::this_thread::sleep_for(FileReader::kPollInterval);
      }
    }
  }

 private:
  void queue(std::vector<File> files) { std::ranges::move(files, std::back_inserter(waiting_)); }

  void start_next(formats::Splitter splitter, const std::optional<v1::FilePosition>& resumed) {
    tracker_.emplace(path_, resumed, columns_);
    reader_.emplace(std::move(waiting_.front()), std::move(splitter), true, *control_);
    waiting_.pop_front();
    quiet_polls_ = 0;
  }

  [[nodiscard]] std::optional<File> open_current() const try {
    return File(path_, O_RDONLY);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return std::nullopt;
  }

  /// Whether the file begins with all that has been read of the one in hand.
  [[nodiscard]] bool is_copy(const File& file) const {
    const auto own = [&](const std::string& name) {
      return name == tracker_->position().file() ? std::optional(tracker_->position())
                                                 : std::nullopt;
    };
    return find_position(path_, file, reader_->next_splitter(), own).has_value();
  }

  [[nodiscard]] bool may_become_copy(const File& file) const {
    bool same_start = false;
    static_cast<void>(
        find_position(path_, file, reader_->next_splitter(), [&](const std::string& name) {
          same_start = name == tracker_->position().file();
          return std::nullopt;
        }));
    return same_start && file.size() < reader_->bytes_read();
  }

  /// Whether `size` has been the same for long enough.
  bool is_still(std::uint64_t size) {
    quiet_polls_ = size == std::exchange(last_size_, size) ? quiet_polls_ + 1 : 0;
    if (quiet_polls_ < kQuietPolls) return false;
    quiet_polls_ = 0;
    return true;
  }

  /// Call at the end of the file in hand. Returns true if there is now another to read.
  bool find_successors() {
    std::optional<File> current = open_current();
    const File& held = reader_->file();
    const bool overwritten = reader_->overwritten();
    if (!overwritten && current && same_inode(*current, held)) return false;
    if (current && current->size() == 0) current.reset();
    const bool copying = current && may_become_copy(*current);
    if ((copying || !overwritten || !current) &&
        !is_still(reader_->bytes_read() + (copying ? current->size() : 0)))
      return false;

    RotatedFiles rotated(path_);
    bool resumes = false;
    if (!overwritten)
      queue(rotated.take_from([&held](const File& file) { return same_inode(file, held); }));
    if (!waiting_.empty()) {
      waiting_.pop_front();  // It was renamed, and has been read to its end.
    } else if (current && is_copy(*current)) {
      resumes = true;
    } else {
      queue(rotated.take_from([this](const File& file) { return is_copy(file); }));
      resumes = !waiting_.empty();
      if (!resumes && !overwritten) queue(rotated.take_newer_than(held));
    }
    // It may have been rotated since it was opened.
    const auto is_current = [&current](const File& file) { return same_inode(file, *current); };
    if (current && std::ranges::none_of(waiting_, is_current))
      waiting_.push_back(*std::move(current));
    if (!resumes) return !waiting_.empty();
    start_next(reader_->next_splitter(), tracker_->position());
    return true;
  }

  std::filesystem::path path_;
  std::vector<std::string> columns_;
  Control* control_;
  std::optional<FileReader> reader_;
  std::optional<PositionTracker> tracker_;
  std::deque<File> waiting_;
  std::uint64_t last_size_ = 0;
  int quiet_polls_ = 0;
};

}  // namespace

std::unique_ptr<Source> follow_file(const std::string& path, const ReadOptions& options,
                                    Control& control) {
  return std::make_unique<Follower>(path, options, control);
}

}  // namespace tauline::sources
