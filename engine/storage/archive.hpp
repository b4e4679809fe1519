#pragma once

#include <fmt/format.h>

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "storage/sections.hpp"
#include "tauline/error.hpp"
#include "tauline/v1/state.pb.h"

namespace tauline::storage {

/// Walks the members that serialize() names, and hands each plain value, list length or section to
/// `Side`.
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
    } else if constexpr (kSectionOf<Value>) {
      side().section(*kSectionOf<Value>, value);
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
  explicit Saver(v1::Fields& fields, std::uint32_t version = 0)
      : fields_(&fields), version_(version) {}

  /// Of the section in hand.
  [[nodiscard]] std::uint32_t version() const { return version_; }

  void section(const SectionType& type, auto& value) {
    v1::Section& section = *fields_->add_sections();
    section.set_kind(type.kind);
    section.set_version(type.version);
    Saver inner(*section.mutable_fields(), type.version);
    value.serialize(inner);
  }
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
  std::uint32_t version_;
};

class Loader : public Archive<Loader> {
 public:
  explicit Loader(const v1::Fields& fields, std::uint32_t version = 0)
      : fields_(&fields), version_(version) {}

  /// Of the section in hand, as it was stored.
  [[nodiscard]] std::uint32_t version() const { return version_; }
  [[nodiscard]] bool needs_retraining() const { return needs_retraining_; }

  void section(const SectionType& type, auto& value) {
    const v1::Section& section = take(fields_->sections(), sections_);
    require(section.kind() == type.kind);
    if (section.version() > type.version) {
      throw InputError(
          fmt::format(
              "a later release wrote it: its {} has version {}, and this tauline reads up to {}",
              v1::Section::Kind_Name(type.kind), section.version(), type.version),
          InputError::Code::kLaterVersion);
    }
    if (section.version() < type.version && type.retrained) {
      needs_retraining_ = true;
      return;
    }
    Loader inner(section.fields(), section.version());
    value.serialize(inner);
    inner.require_all_read();
    needs_retraining_ = needs_retraining_ || inner.needs_retraining_;
  }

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
    if (!holds)
      throw InputError("the stored fields do not fit their version", InputError::Code::kDamaged);
  }
  template <class List>
  static const List::value_type& take(const List& list, int& next) {
    require(next < list.size());
    return list[next++];
  }
  [[nodiscard]] std::int64_t unread() const {
    return std::int64_t{fields_->doubles_size()} + fields_->floats_size() +
           fields_->integers_size() + fields_->texts_size() + fields_->sections_size() - sections_ -
           doubles_ - floats_ - integers_ - texts_;
  }

  const v1::Fields* fields_;
  std::uint32_t version_;
  bool needs_retraining_ = false;
  int sections_ = 0;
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

/// Returns true if a learner was left out, for being of an older version.
template <class Value>
bool load_fields(const v1::Fields& fields, Value& value) {
  Loader loader(fields);  // NOLINT(misc-const-correctness): the call below changes it.
  loader(value);
  loader.require_all_read();
  return loader.needs_retraining();
}

}  // namespace tauline::storage
