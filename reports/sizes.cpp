#include "reports/sizes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {
namespace {

void combine_from_last(Shape& own, const Shape& other, const auto& better) {
  if (other.size() > own.size())
    own.insert(own.begin(), other.begin(), other.end() - std::ssize(own));
  for (std::size_t back = 1; back <= other.size(); ++back) {
    std::int64_t& size = own[own.size() - back];
    size = std::min(size, other[other.size() - back], better);
  }
}

using NamedShapes = std::vector<std::pair<std::string, std::string>>;  // inputs' names and shapes

// Neighbours of one shape share it: "a/b[3,4], w[4]".
std::string shapes_text(const NamedShapes& inputs) {
  std::string text;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, shape] = inputs[i];
    const bool is_last = i + 1 == inputs.size();
    text += name;
    text += is_last ? shape : shape == inputs[i + 1].second ? "/" : shape + ", ";
  }
  return text;
}

}  // namespace

void InputSizes::add(const Shape& lower, const Shape& upper) {
  combine_from_last(least, lower, std::less{});
  combine_from_last(most, upper, std::greater{});
}

void TestedSizes::add(const TestedSizes& other) {
  for (std::size_t i = 0; i < other.inputs.size(); ++i) {
    if (i == inputs.size()) inputs.push_back({other.inputs[i].name});
    inputs[i].add(other.inputs[i].least, other.inputs[i].most);
  }
  if (largest < other.largest) largest = other.largest;
}

std::string sizes_text(const TestedSizes& sizes) {
  NamedShapes ranges;
  NamedShapes largest;
  for (const auto& [name, least, most] : sizes.inputs) {
    std::vector<std::string> axes;
    for (std::size_t i = 0; i < std::min(least.size(), most.size()); ++i) {
      axes.push_back(least[i] == most[i] ? std::to_string(least[i])
                                         : fmt::format("{}-{}", least[i], most[i]));
    }
    ranges.emplace_back(name, fmt::format("[{}]", join(axes, ", ")));
    if (largest.size() < sizes.largest.shapes.size())
      largest.emplace_back(name, bracketed(sizes.largest.shapes[largest.size()]));
  }
  const auto is_fixed = [](const InputSizes& input) { return input.least == input.most; };
  if (std::ranges::all_of(sizes.inputs, is_fixed)) return shapes_text(ranges);
  return fmt::format("{}; largest {}", shapes_text(ranges), shapes_text(largest));
}

}  // namespace opsweep
