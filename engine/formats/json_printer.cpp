#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include "formats/snapshot_printer.hpp"
#include "formats/wire.hpp"

namespace tauline::formats {
namespace {

class JsonPrinter : public SnapshotPrinter {
 public:
  JsonPrinter(const v1::Snapshot& totals, Sink sink)
      : sink_(std::move(sink)), rest_(to_json(totals)) {
    constexpr std::string_view kOpening = "\"series\":[";
    const std::size_t inside = rest_.find(kOpening) + kOpening.size();
    sink_(std::string_view(rest_).substr(0, inside));
    rest_.erase(0, inside);
  }

  void add(const v1::Series& series) override {
    if (!std::exchange(first_, false)) sink_(",");
    sink_(to_json(series));
  }

  void finish() override { sink_(rest_ + "\n"); }

 private:
  Sink sink_;
  std::string rest_;
  bool first_ = true;
};

}  // namespace

std::string to_json(const google::protobuf::Message& message) {
  namespace util = google::protobuf::util;
  static const std::unique_ptr<util::TypeResolver> resolver(util::NewTypeResolverForDescriptorPool(
      "tauline", google::protobuf::DescriptorPool::generated_pool()));
  util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  // By way of deterministic bytes, so that maps come out in the order of their keys.
  std::string bytes;
  append_message(message, bytes);
  std::string json;
  const util::Status status = util::BinaryToJsonString(
      resolver.get(), "tauline/" + message.GetTypeName(), bytes, &json, options);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return json;
}

std::unique_ptr<SnapshotPrinter> json_printer(const v1::Snapshot& totals, Sink sink) {
  return std::make_unique<JsonPrinter>(totals, std::move(sink));
}

}  // namespace tauline::formats
