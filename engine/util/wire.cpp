#include "util/wire.hpp"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>

#include <array>

#include "tauline/error.hpp"

namespace tauline {
namespace {

namespace io = google::protobuf::io;
constexpr std::size_t kLongestVarint = 10;

void append_measured(const google::protobuf::MessageLite& message, std::size_t size,
                     std::string& out) {
  out.resize(out.size() + size);
  io::ArrayOutputStream array(&out[out.size() - size], static_cast<int>(size));
  io::CodedOutputStream stream(&array);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
}

}  // namespace

void append_varint(std::size_t value, std::string& out) {
  std::array<std::uint8_t, kLongestVarint> bytes{};
  out.append(bytes.data(), io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
}

void append_delimited(const google::protobuf::MessageLite& message, std::string& out) {
  const std::size_t size = message.ByteSizeLong();
  append_varint(size, out);
  append_measured(message, size, out);
}

void append_message(const google::protobuf::MessageLite& message, std::string& out) {
  append_measured(message, message.ByteSizeLong(), out);
}

std::size_t parse_delimited(std::string_view bytes, std::size_t limit,
                            google::protobuf::MessageLite& message) {
  io::ArrayInputStream array(bytes.data(),
                             static_cast<int>(std::min(bytes.size(), kLongestVarint)));
  io::CodedInputStream stream(&array);
  std::uint64_t size = 0;
  if (!stream.ReadVarint64(&size)) {
    if (bytes.size() < kLongestVarint) return 0;
    throw InputError("a frame's length is not a varint");
  }
  if (size > limit) {
    throw InputError(fmt::format("a frame of {} bytes is past the limit of {}", size, limit),
                     InputError::Code::kTooLarge);
  }
  const auto start = static_cast<std::size_t>(stream.CurrentPosition());
  if (bytes.size() - start < size) return 0;
  if (!message.ParseFromArray(bytes.data() + start, static_cast<int>(size))) {
    throw InputError(fmt::format("a frame of {} bytes is not a {}", size, message.GetTypeName()));
  }
  return start + size;
}

}  // namespace tauline
