// What the standard containers lack in C++20.
#pragma once

#include <functional>
#include <vector>

namespace opsweep {

// `function` of each item, in order. It may be a pointer to a member.
auto map_to_vector(const auto& items, const auto& function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

// A map's value for the key, or `otherwise` where it has none.
template <class Map>
typename Map::mapped_type lookup(const Map& map, const typename Map::key_type& key,
                                 const typename Map::mapped_type& otherwise = {}) {
  const auto found = map.find(key);
  return found == map.end() ? otherwise : found->second;
}

}  // namespace opsweep
