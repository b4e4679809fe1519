#pragma once

#include <memory>
#include <utility>

namespace tauline::detail {

/// A value whose copies share their storage until one is changed. Copies may be read and destroyed
/// on other threads; that is how a snapshot is solved while ingest goes on.
template <class Value>
class Shared {
 public:
  Shared() : Shared(Value()) {}
  explicit Shared(Value value) : value_(std::make_shared<Value>(std::move(value))) {}

  const Value& operator*() const { return *value_; }
  const Value* operator->() const { return value_.get(); }

  Value& edit() {
    if (value_.use_count() > 1) {
      value_ = std::make_shared<Value>(*value_);
    } else {
      // use_count() orders nothing, but changing the count does: the last reader is done.
      static_cast<void>(std::shared_ptr<Value>(value_));
    }
    return *value_;
  }

  bool operator==(const Shared& other) const { return **this == *other; }
  void serialize(auto& archive) { archive(*value_); }

 private:
  std::shared_ptr<Value> value_;
};

}  // namespace tauline::detail
