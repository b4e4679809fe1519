#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace google::protobuf {
class MessageLite;
}

namespace tauline {

/// Equal messages give equal bytes.
void append_message(const google::protobuf::MessageLite& message, std::string& out);
/// Appends the message's length as a varint, then the message.
void append_delimited(const google::protobuf::MessageLite& message, std::string& out);
void append_varint(std::size_t value, std::string& out);

/// Parses the delimited message at the start of `bytes` and returns the bytes used, or 0 if it is
/// not all there yet. Throws InputError if it is malformed or says it is longer than `limit`.
[[nodiscard]] std::size_t parse_delimited(std::string_view bytes, std::size_t limit,
                                          google::protobuf::MessageLite& message);

}  // namespace tauline
