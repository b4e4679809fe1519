#include "sources/external_sorter.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/data.hpp"

namespace tauline::test {
namespace {

TEST(ExternalSorter, EqualsAStableSortInAnyMemory) {
  for (const std::size_t memory : {0U, 3000U, 400'000U, 100'000'000U}) {
    Dice dice(memory);
    sources::ExternalSorter sorter(memory);
    std::vector<std::pair<std::int64_t, std::string>> items;
    for (std::size_t i = 0; i < 3000; ++i) {
      const std::size_t size = dice.below(dice.chance(0.003) ? 200'000 : 100);
      items.emplace_back(static_cast<std::int64_t>(dice.below(200)) - 100,
                         size == 0 ? "" : std::to_string(i) + std::string(size, 'x'));
      sorter.add(items.back().first, items.back().second);
    }
    std::ranges::stable_sort(items, {}, [](const auto& item) { return item.first; });
    for (const auto& [key, item] : items) ASSERT_TRUE(sorter.next() == item) << memory;
    EXPECT_FALSE(sorter.next());
    EXPECT_FALSE(sorter.next());
  }
}

}  // namespace
}  // namespace tauline::test
