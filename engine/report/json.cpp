#include "report/json.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

namespace tauline::report {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
constexpr int kSingular = -1;

void append_string(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) {
    // Angle brackets too, so that the text is safe inside a page.
    if (static_cast<unsigned char>(c) < 0x20 || std::string_view("\"\\<>\x7f").contains(c)) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += '"';
}

void append_object(const pb::Message& message, std::string& out);

void append_value(const pb::Message& message, const Field* field, int index, std::string& out) {
  const pb::Reflection& reflection = *message.GetReflection();
  const auto get = [&](auto singular, auto repeated) {
    return index == kSingular ? (reflection.*singular)(message, field)
                              : (reflection.*repeated)(message, field, index);
  };
  std::array<char, 32> digits{};
  switch (field->cpp_type()) {
    case Field::CPPTYPE_DOUBLE:
      out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"),
                                               get(&pb::Reflection::GetDouble,
                                                   &pb::Reflection::GetRepeatedDouble)));
      return;
    case Field::CPPTYPE_UINT32:
      out += std::to_string(get(&pb::Reflection::GetUInt32, &pb::Reflection::GetRepeatedUInt32));
      return;
    case Field::CPPTYPE_UINT64:
      return append_string(
          std::to_string(get(&pb::Reflection::GetUInt64, &pb::Reflection::GetRepeatedUInt64)), out);
    case Field::CPPTYPE_BOOL:
      out += get(&pb::Reflection::GetBool, &pb::Reflection::GetRepeatedBool) ? "true" : "false";
      return;
    case Field::CPPTYPE_ENUM:
      return append_string(get(&pb::Reflection::GetEnum, &pb::Reflection::GetRepeatedEnum)->name(),
                           out);
    case Field::CPPTYPE_STRING:
      return append_string(get(&pb::Reflection::GetString, &pb::Reflection::GetRepeatedString),
                           out);
    case Field::CPPTYPE_MESSAGE:
      return append_object(index == kSingular
                               ? reflection.GetMessage(message, field)
                               : reflection.GetRepeatedMessage(message, field, index),
                           out);
    default:
      throw std::logic_error("no JSON form for " + field->full_name());
  }
}

/// Ends a list whose every item has a comma after it.
void close_with(char bracket, std::string& out) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

void append_map(const pb::Message& message, const Field* field, std::string& out) {
  std::vector<std::string> entries(
      static_cast<std::size_t>(message.GetReflection()->FieldSize(message, field)));
  int index = 0;
  for (std::string& text : entries) {
    const pb::Message& entry = message.GetReflection()->GetRepeatedMessage(message, field, index++);
    append_value(entry, field->message_type()->map_key(), kSingular, text);
    append_value(entry, field->message_type()->map_value(), kSingular, text += ':');
  }
  std::ranges::sort(entries);
  out += fmt::format("{{{}}}", fmt::join(entries, ","));
}

void append_object(const pb::Message& message, std::string& out) {
  const pb::Descriptor& type = *message.GetDescriptor();
  if (&type == pb::Timestamp::descriptor()) {
    return append_string(pb::util::TimeUtil::ToString(dynamic_cast<const pb::Timestamp&>(message)),
                         out);
  }
  const pb::Reflection& reflection = *message.GetReflection();
  out += '{';
  for (int f = 0; f < type.field_count(); ++f) {
    const Field* const field = type.field(f);
    if (field->has_presence() && !reflection.HasField(message, field)) continue;
    out.append(1, '"').append(field->name()).append("\":");
    if (field->is_map()) {
      append_map(message, field, out);
    } else if (field->is_repeated()) {
      out += '[';
      for (int i = 0, size = reflection.FieldSize(message, field); i < size; ++i, out += ',') {
        append_value(message, field, i, out);
      }
      close_with(']', out);
    } else {
      append_value(message, field, kSingular, out);
    }
    out += ',';
  }
  close_with('}', out);
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string json;
  append_string(text, json);
  return json;
}

std::string to_json(const pb::Message& message) {
  std::string json;
  append_object(message, json);
  return json;
}

}  // namespace tauline::report
