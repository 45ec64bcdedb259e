#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace shardwave {

/// Items with equal keys keep their order. With libstdc++ 12, Clang refuses std::stable_sort for a deprecated
/// call within it.
template <class Item, class KeyOf>
void sort_stably(std::vector<Item>& items, const KeyOf& key_of) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, [&](std::size_t one, std::size_t other) {
    const auto comparison = std::invoke(key_of, items[one]) <=> std::invoke(key_of, items[other]);
    return std::is_eq(comparison) ? one < other : std::is_lt(comparison);
  });
  std::vector<Item> sorted;
  sorted.reserve(items.size());
  for (const std::size_t place : order) sorted.push_back(std::move(items[place]));
  items = std::move(sorted);
}

}  // namespace shardwave
