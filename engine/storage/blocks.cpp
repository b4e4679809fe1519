#include "storage/blocks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <google/protobuf/message_lite.h>
#include <xxhash.h>

#include <array>
#include <boost/endian/buffers.hpp>
#include <charconv>
#include <cstring>

#include "tauline/error.hpp"

namespace tauline::storage {
namespace {

struct BlockHead {
  boost::endian::little_uint32_buf_t length;
  // Without it, a damaged length would pass for a block that was cut short.
  boost::endian::little_uint32_buf_t length_check;
  boost::endian::little_uint64_buf_t checksum;
};
using HeadBytes = std::array<char, sizeof(BlockHead)>;

std::uint32_t check_of_length(const BlockHead& head, std::uint64_t number) {
  return static_cast<std::uint32_t>(XXH3_64bits_withSeed(head.length.data(), 4, number));
}

}  // namespace

std::string first_line(FileKind kind) {
  return fmt::format("tauline {} {}\n", kind.name, kind.version);
}

void append_block(const google::protobuf::MessageLite& message, std::uint64_t number,
                  std::string& out) {
  const std::size_t start = out.size() + sizeof(BlockHead);
  out.resize(start);
  if (!message.AppendToString(&out)) throw std::length_error("a series is too large to store");
  BlockHead head{};
  head.length = static_cast<std::uint32_t>(out.size() - start);
  head.length_check = check_of_length(head, number);
  head.checksum = XXH3_64bits_withSeed(&out[start], out.size() - start, number);
  std::memcpy(&out[start - sizeof head], &head, sizeof head);
}

BlockReader::BlockReader(const std::filesystem::path& path, FileKind kind,
                         std::uint64_t first_number)
    : BlockReader(File(path, O_RDONLY), kind, first_number) {}

BlockReader::BlockReader(File file, FileKind kind, std::uint64_t first_number)
    : file_(std::move(file)), size_(file_.size()), number_(first_number) {
  constexpr std::size_t kLongestLine = 32;
  std::string line(kLongestLine, '\0');
  line.resize(file_.read(line));
  offset_ = line.find('\n') + 1;
  const std::string prefix = fmt::format("tauline {} ", kind.name);
  if (offset_ > 0 && line.starts_with(prefix))
    std::from_chars(&line[prefix.size()], &line[offset_ - 1], version_);
  if (version_ < 1)
    throw InputError(fmt::format("{} is not a tauline {} file", path().string(), kind.name));
  if (version_ > kind.version) {
    throw InputError(
        fmt::format(
            "{} is from a later release: it has format version {}, and this tauline reads up to {}",
            path().string(), version_, kind.version),
        InputError::Code::kLaterVersion);
  }
  file_.seek(offset_);
}

BlockReader::Result BlockReader::next() {
  if (offset_ >= size_) return Result::kEnd;
  HeadBytes bytes{};
  if (size_ - offset_ < bytes.size() || file_.read(bytes) < bytes.size()) return Result::kCutShort;
  const auto head = std::bit_cast<BlockHead>(bytes);
  if (head.length_check.value() != check_of_length(head, number_)) return Result::kDamaged;
  if (size_ - offset_ - bytes.size() < head.length.value()) return Result::kCutShort;
  payload_.resize(head.length.value());
  if (file_.read(payload_) < payload_.size()) return Result::kCutShort;
  if (head.checksum.value() != XXH3_64bits_withSeed(payload_.data(), payload_.size(), number_)) {
    return Result::kDamaged;
  }
  offset_ += bytes.size() + payload_.size();
  ++number_;
  return Result::kBlock;
}

void BlockReader::parse(google::protobuf::MessageLite& message) const {
  if (message.ParseFromString(payload_)) return;
  throw InputError(fmt::format("{}: the block before byte {} is not a {}", path().string(), offset_,
                               message.GetTypeName()),
                   InputError::Code::kDamaged);
}

}  // namespace tauline::storage
