#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tauline::detail {

/// Adds one record to columns that hold the latest records in the order of their values.
class SortedInsertion {
 public:
  /// Updates the values and their ages. The oldest record goes if there are `capacity` already.
  SortedInsertion(std::vector<double>& values, std::vector<std::uint16_t>& ages, double value,
                  std::size_t capacity)
      : freed_(values.size()),
        place_(static_cast<std::size_t>(std::ranges::upper_bound(values, value) - values.begin())) {
    // A sum, unlike a search, is vectorised.
    const auto oldest = static_cast<std::uint16_t>(ages.size());
    std::uint16_t found = 0;
    std::uint16_t index = 0;
    for (std::uint16_t& age : ages) {
      found = static_cast<std::uint16_t>(found + (++age == oldest ? index : 0));
      ++index;
    }
    if (values.size() >= capacity) freed_ = found;
    if (freed_ < place_) --place_;
    apply(values, value);
    apply(ages, std::uint16_t{0});
  }

  /// Does the same to another column.
  template <class Item>
  void apply(std::vector<Item>& column, Item item) const {
    if (freed_ == column.size()) column.emplace_back();
    Item* const first = column.data();
    if (freed_ < place_) {
      std::copy(first + freed_ + 1, first + place_ + 1, first + freed_);
    } else {
      std::copy_backward(first + place_, first + freed_, first + freed_ + 1);
    }
    column[place_] = item;
  }

 private:
  std::size_t freed_;
  std::size_t place_;
};

}  // namespace tauline::detail
