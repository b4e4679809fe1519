#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class Message;
}

namespace tauline::report {

/// The protobuf JSON mapping, with the proto's own field names, zeros printed and maps in the
/// order of their keys. It covers the field types of the snapshot. Protobuf's own printer is ten
/// times slower, which at 100,000 keys is most of a run.
[[nodiscard]] std::string to_json(const google::protobuf::Message& message);

/// `text`, which must be UTF-8, in quotes and escaped.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace tauline::report
