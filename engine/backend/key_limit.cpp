#include "backend/key_limit.hpp"

#include <google/protobuf/unknown_field_set.h>

namespace tauline::backend {
namespace {

// A varint field of Frame that only the record log has.
constexpr int kKeyLimitField = 15;

/// The engine names --max-keys, which is not the cause here.
void name_memory_as_cause(Rejection& rejection) {
  const std::size_t cause = rejection.message.rfind("is past the limit");
  if (rejection.reason != Reason::kTooManyKeys || cause == std::string::npos) return;
  rejection.message.resize(cause);
  rejection.message += "is new, and the server's memory is used up (--memory)";
}

}  // namespace

std::uint64_t key_limit_of(const v1::Frame& frame) {
  const auto& fields = v1::Frame::GetReflection()->GetUnknownFields(frame);
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == kKeyLimitField &&
        field.type() == google::protobuf::UnknownField::TYPE_VARINT)
      return field.varint();
  }
  return 0;
}

void set_key_limit(v1::Frame& frame, std::uint64_t limit) {
  if (limit == key_limit_of(frame)) return;
  auto& fields = *v1::Frame::GetReflection()->MutableUnknownFields(&frame);
  fields.DeleteByNumber(kKeyLimitField);
  if (limit > 0) fields.AddVarint(kKeyLimitField, limit);
}

std::vector<Outcome> add_within(std::uint64_t limit, Engine& engine,
                                std::span<const Batch* const> batches) {
  if (limit == 0 || limit >= engine.model().max_keys) return engine.add(batches);
  Model model = engine.model();
  const std::size_t max_keys = std::exchange(model.max_keys, limit);
  engine.reconfigure(model, engine.options());
  std::vector<Outcome> outcomes = engine.add(batches);
  model.max_keys = max_keys;
  engine.reconfigure(model, engine.options());
  for (Outcome& outcome : outcomes) {
    for (Rejection& rejection : outcome.rejections) name_memory_as_cause(rejection);
  }
  return outcomes;
}

}  // namespace tauline::backend
