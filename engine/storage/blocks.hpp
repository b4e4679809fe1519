#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "util/file.hpp"

namespace google::protobuf {
class MessageLite;
}

// The container of every stored file: a line that names its kind and version, then checksummed
// blocks. docs/storage.md has the layout.
namespace tauline::storage {

struct FileKind {
  std::string_view name;
  int version;  ///< The one that is written; all before it are read too.
};
inline constexpr FileKind kStateFile{"state", 2};
inline constexpr FileKind kLogFile{"log", 1};
inline constexpr FileKind kSyncedFile{"synced", 1};

/// Such as "tauline log 1\n".
[[nodiscard]] std::string first_line(FileKind kind);

/// `number` seeds the checksums, so a block is valid only in its own place.
void append_block(const google::protobuf::MessageLite& message, std::uint64_t number,
                  std::string& out);

class BlockReader {
 public:
  enum class Result : std::uint8_t { kBlock, kEnd, kCutShort, kDamaged };

  /// Throws InputError if the file is of another kind or a later version.
  BlockReader(File file, FileKind kind, std::uint64_t first_number);
  BlockReader(const std::filesystem::path& path, FileKind kind, std::uint64_t first_number);

  /// After anything but kBlock, offset() and number() stay at the block that could not be read.
  Result next();
  /// The block just read. Throws InputError if it is not such a message.
  void parse(google::protobuf::MessageLite& message) const;

  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[nodiscard]] const std::filesystem::path& path() const { return file_.path(); }

 private:
  File file_;
  int version_ = 0;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
  std::uint64_t number_;
  std::string payload_;
};

}  // namespace tauline::storage
