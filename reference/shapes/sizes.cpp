#include "reference/shapes/sizes.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"

namespace opsweep::reference {

std::string pattern_text(std::string_view pattern) {
  std::vector<std::string> axes;
  for (const char letter : pattern) axes.push_back(letter == '*' ? "..." : std::string(1, letter));
  return "[" + join(axes, ",") + "]";
}

void Sizes::refuse(std::string_view rule) const {
  const std::string attributes = attributes_text(attributes_);
  std::vector<std::string> tensors;
  tensors.reserve(bound_.size());
  for (const auto& [name, shape] : bound_) tensors.push_back(*name + " " + bracketed(shape));
  throw BadInput(fmt::format("{}: {} (given {}{}{})", op_->signature(), rule, join(tensors, ", "),
                             bound_.empty() || attributes.empty() ? "" : "; ", attributes));
}

void Sizes::require(bool condition, std::string_view rule) const {
  if (!condition) refuse(rule);
}

void Sizes::derive(char letter, std::int64_t size, std::string_view formula) {
  if (conforming_) letters_.erase(letter);
  if (choose(letter, size) != size) {
    refuse(
        fmt::format("{} must be {}, which is {}, not {}", letter, formula, size, (*this)[letter]));
  }
}

int Sizes::row_axis(std::int64_t rank) {
  if (!op_->has_attribute("axis")) return static_cast<int>(rank) - 1;
  const std::int64_t axis = choose_integer("axis", -1);
  if (axis < -rank || axis >= rank) {
    refuse(fmt::format("axis must be from {} to {} in a tensor of rank {}", -rank, rank - 1, rank));
  }
  return static_cast<int>(attributes_["axis"] = static_cast<double>(axis < 0 ? axis + rank : axis));
}

void Sizes::choose_rows(Shape shape, bool may_be_empty) {
  const std::int64_t axis = has("axis") ? integer("axis") : -1;
  while (std::ssize(shape) < std::max(axis + 1, -axis))
    shape.insert(shape.begin(), shape.empty() ? 1 : 2);
  const auto row = shape.begin() + (star_ ? 0 : row_axis(std::ssize(shape)));
  const bool moves_zero = *row == 0 && !may_be_empty;
  choose('N', moves_zero ? 3 : *row);
  shape.erase(row);
  if (moves_zero && !shape.empty()) shape[0] = 0;
  choose_star(shape);
}

void Sizes::bind(const std::string& tensor, std::string_view pattern, const Shape& shape) {
  bound_.emplace_back(&tensor, shape);
  std::span<const std::int64_t> lettered = shape;
  if (pattern.starts_with('*')) {
    Shape others = shape;
    lettered = {};
    pattern.remove_prefix(1);
    if (!pattern.empty()) {
      if (shape.empty()) refuse(tensor + " must have an axis");
      const int axis = row_axis(std::ssize(shape));
      others.erase(others.begin() + axis);
      lettered = {&shape[axis], 1};
    }
    if (star_ && *star_ != others)
      refuse(tensor + " must have the same shape as the input before it");
    star_ = std::move(others);
  }
  if (lettered.size() != pattern.size())
    refuse(fmt::format("{} must have rank {}", tensor, pattern.size()));
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::int64_t known = choose(pattern[i], lettered[i]);
    if (known != lettered[i]) {
      refuse(
          fmt::format("{} must be {} in {} too, not {}", pattern[i], known, tensor, lettered[i]));
    }
  }
}

void Sizes::take_usual_attributes() {
  for (const Attribute& attribute : op_->attributes) {
    if (attribute.usual) attributes_.emplace(attribute.name, *attribute.usual);
  }
}

void Sizes::require_attributes() const {
  for (const Attribute& attribute : op_->attributes) {
    if (!attributes_.contains(attribute.name)) refuse(attribute.name + " must be given");
  }
}

Shape Sizes::extents() const {
  Shape all;
  all.reserve(max_rank + letters_.size());
  if (star_) all.assign(star_->begin(), star_->end());
  for (const auto& [letter, size] : letters_) all.push_back(size);
  return all;
}

int Sizes::first_axis(char letter) const {
  const auto others = static_cast<int>(star_ ? star_->size() : 0);
  if (letter == '*') return others > 0 ? 0 : -1;
  return others + static_cast<int>(std::distance(letters_.begin(), letters_.find(letter)));
}

IterationSpace::Axes Sizes::axes(std::string_view pattern) const {
  const auto others = static_cast<int>(star_ ? star_->size() : 0);
  IterationSpace::Axes result;
  result.reserve(others + pattern.size());
  for (const char letter : pattern) {
    if (letter == '*') {
      result.resize(others);
      std::iota(result.begin(), result.end(), 0);
      continue;
    }
    const bool moved = pattern[0] == '*' && has("axis");
    result.insert(moved ? result.begin() + integer("axis") : result.end(), first_axis(letter));
  }
  return result;
}

Shape Sizes::shape(std::string_view pattern) const {
  const Shape all = extents();
  Shape result;
  result.reserve(max_rank);
  for (const int axis : axes(pattern)) result.push_back(all[axis]);
  return result;
}

std::int64_t Sizes::inner() const {
  const Shape& others = star_.value();
  if (!has("axis") || integer("axis") == std::ssize(others)) return 1;
  return element_count({others.begin() + integer("axis"), others.end()});
}

}  // namespace opsweep::reference
