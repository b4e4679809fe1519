#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "tauline/error.hpp"
#include "tauline/v1/state.pb.h"

namespace tauline::storage {

/// Walks the members that serialize() names, and hands each plain value or list length to `Side`.
template <class Side>
class Archive {
 public:
  template <class... Members>
  void operator()(Members&... members) {
    (visit(members), ...);
  }

 private:
  Side& side() { return static_cast<Side&>(*this); }

  template <class Value>
  void visit(Value& value) {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      side().integer(value);
    } else if constexpr (std::is_floating_point_v<Value> || std::same_as<Value, std::string>) {
      side().plain(value);
    } else {
      value.serialize(*this);
    }
  }
  template <class Item, std::size_t Size>
  void visit(std::array<Item, Size>& items) {
    for (Item& item : items) visit(item);
  }
  template <class Item>
  void visit(std::vector<Item>& items) {
    items.resize(side().length(items.size()));
    if constexpr (std::same_as<Item, double>) {
      side().doubles(items);
    } else {
      for (Item& item : items) visit(item);
    }
  }
  template <class Item>
  void visit(std::optional<Item>& item) {
    if (side().length(item ? 1 : 0) == 0) return item.reset();
    visit(item ? *item : item.emplace());
  }

  Archive() = default;
  friend Side;
};

/// Changes nothing in what it visits.
class Saver : public Archive<Saver> {
 public:
  explicit Saver(v1::Fields& fields) : fields_(&fields) {}

  void integer(auto value) { fields_->add_integers(static_cast<std::int64_t>(value)); }
  void plain(double value) { fields_->add_doubles(value); }
  void plain(float value) { fields_->add_floats(value); }
  void plain(const std::string& value) { fields_->add_texts(value); }
  void doubles(const std::vector<double>& values) {
    fields_->mutable_doubles()->Add(values.begin(), values.end());
  }
  std::size_t length(std::size_t size) {
    integer(size);
    return size;
  }

 private:
  v1::Fields* fields_;
};

class Loader : public Archive<Loader> {
 public:
  explicit Loader(const v1::Fields& fields) : fields_(&fields) {}

  template <class Value>
  void integer(Value& value) {
    value = static_cast<Value>(take(fields_->integers(), integers_));
  }
  void plain(double& value) { value = take(fields_->doubles(), doubles_); }
  void plain(float& value) { value = take(fields_->floats(), floats_); }
  void plain(std::string& value) { value = take(fields_->texts(), texts_); }
  void doubles(std::vector<double>& values) {
    require(std::ssize(values) <= fields_->doubles_size() - doubles_);
    std::copy_n(fields_->doubles().data() + doubles_, values.size(), values.data());
    doubles_ += static_cast<int>(values.size());
  }
  std::size_t length(std::size_t /*size*/) {
    std::int64_t size = 0;
    integer(size);
    require(size >= 0 && size <= unread());
    return static_cast<std::size_t>(size);
  }

  void require_all_read() const { require(unread() == 0); }

 private:
  static void require(bool holds) {
    if (!holds) throw InputError("the stored fields do not fit this format version");
  }
  template <class List>
  static const List::value_type& take(const List& list, int& next) {
    require(next < list.size());
    return list[next++];
  }
  [[nodiscard]] std::int64_t unread() const {
    return std::int64_t{fields_->doubles_size()} + fields_->floats_size() +
           fields_->integers_size() + fields_->texts_size() - doubles_ - floats_ - integers_ -
           texts_;
  }

  const v1::Fields* fields_;
  int doubles_ = 0;
  int floats_ = 0;
  int integers_ = 0;
  int texts_ = 0;
};

template <class Value>
void save_fields(const Value& value, v1::Fields& fields) {
  // One serialize() serves both directions, so it cannot be const.
  Saver{fields}(const_cast<Value&>(value));  // NOLINT(*-const-cast)
}

template <class Value>
void load_fields(const v1::Fields& fields, Value& value) {
  Loader loader(fields);  // NOLINT(misc-const-correctness): the call below changes it.
  loader(value);
  loader.require_all_read();
}

}  // namespace tauline::storage
