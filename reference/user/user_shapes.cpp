#include "reference/user/user_shapes.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "reference/shapes/draw.hpp"

namespace opsweep::reference {
namespace {

constexpr int single_element_kind = 11;
constexpr double most_drawn_elements = 1 << 14;
constexpr double most_beside_a_long_axis = 16;

std::int64_t take_last(Shape& shape) {
  const std::int64_t last = shape.back();
  shape.pop_back();
  return last;
}

}  // namespace

ShapeRule::ShapeRule(const ParsedSignature& parsed, const std::map<int, Shape>& shapes,
                     Attributes given, bool conforming)
    : parsed_(parsed), attributes_(std::move(given)) {
  for (const auto& [input, shape] : shapes) {
    given_ += fmt::format("{}{} {}", given_.empty() ? "" : ", ", parsed.tensors.at(input).name,
                          bracketed(shape));
  }
  for (const ParsedSignature::Choice& choice : parsed.attributes) {
    const double value = attributes_.emplace(choice.name, choice.values[0]).first->second;
    if (value == std::trunc(value) && std::abs(value) < 0x1p53)
      sizes_[choice.name] = static_cast<std::int64_t>(value);
  }
  bind(shapes, conforming);
}

void ShapeRule::refuse(const std::string& rule) const {
  const std::string attributes = attributes_text(attributes_);
  throw BadInput(fmt::format("{}: {} (given {}{}{})", parsed_.text(), rule, given_,
                             given_.empty() || attributes.empty() ? "" : "; ", attributes));
}

void ShapeRule::bind(const std::map<int, Shape>& shapes, bool conforming) {
  struct Axis {
    const SizeExpression& formula;
    const std::string& tensor;
    std::int64_t size;
  };
  std::vector<Axis> axes;
  for (const auto& [input, full] : shapes) {
    const ParsedSignature::Tensor& tensor = parsed_.tensors[input];
    const auto rank = std::ssize(tensor.axes);
    if (tensor.leading ? std::ssize(full) < rank : std::ssize(full) != rank) {
      refuse(fmt::format("{} must have rank {}{}", tensor.name, rank,
                         tensor.leading ? " or more" : ""));
    }
    const Shape leading(full.begin(), full.end() - rank);
    if (tensor.leading && leading_.value_or(leading) != leading)
      refuse(fmt::format("'...' must be {} in {} too", bracketed(*leading_), tensor.name));
    if (tensor.leading) leading_ = leading;
    for (std::size_t i = 0; i < tensor.axes.size(); ++i)
      axes.push_back({tensor.axes[i], tensor.name, full[leading.size() + i]});
  }
  for (const Axis& axis : axes) {
    if (axis.formula.is_name() && !attributes_.contains(axis.formula.text()))
      sizes_.emplace(axis.formula.text(), axis.size);
  }
  for (std::size_t before = SIZE_MAX; std::exchange(before, sizes_.size()) != sizes_.size();) {
    for (const Axis& axis : axes) {
      const auto name = axis.formula.unknown(sizes_);
      if (name && !attributes_.contains(*name))
        sizes_.emplace(*name, axis.formula.solve(sizes_, *name, axis.size));
    }
  }
  for (const Axis& axis : axes) {
    if (conforming || size_of(axis.formula, axis.tensor) == axis.size) continue;
    refuse(fmt::format("{} in {} would be {}, not {}", axis.formula.text(), axis.tensor,
                       size_of(axis.formula, axis.tensor), axis.size));
  }
}

std::int64_t ShapeRule::size_of(const SizeExpression& formula, const std::string& tensor) const {
  const std::int64_t size = formula.value(sizes_).value_or(0);
  if (size < 1)
    refuse(fmt::format("{} in {} must be a whole number, at least 1", formula.text(), tensor));
  return size;
}

bool ShapeRule::is_sound() const {
  const auto is_positive = [&](const SizeExpression& axis) {
    return axis.value(sizes_).value_or(0) > 0;
  };
  return std::ranges::all_of(parsed_.tensors, [&](const ParsedSignature::Tensor& tensor) {
    return std::ranges::all_of(tensor.axes, is_positive);
  });
}

double ShapeRule::largest_tensor() const {
  double largest = 0;
  for (std::size_t tensor = 0; tensor < parsed_.tensors.size(); ++tensor) {
    const Shape own = shape(tensor);
    largest = std::max(largest, std::accumulate(own.begin(), own.end(), 1.0, std::multiplies()));
  }
  return largest;
}

// One of the usual shapes is dealt out from its last axis: to a size, mostly the innermost, then to
// the other sizes, and what is left to the leading axes.
void ShapeRule::draw(int kind, Random& random) {
  Shape deck = draw_shape(kind, random);
  const bool empty = element_count(deck) == 0;
  std::vector<std::string> free = parsed_.sizes;
  if (free.size() > 1 && random.one_in(3))
    std::swap(free[0], free[random.between(1, std::ssize(free) - 1)]);
  std::erase_if(free, [&](const std::string& size) { return sizes_.contains(size); });
  for (const std::string& size : free) {
    const std::int64_t small = kind == single_element_kind ? 1 : random.between(1, 9);
    sizes_[size] = deck.empty() ? small : std::max<std::int64_t>(take_last(deck), 1);
  }
  const bool leads = std::ranges::any_of(parsed_.tensors, &ParsedSignature::Tensor::leading);
  const bool leading_is_free = leads && !leading_;
  if (leading_is_free) {
    if (empty && element_count(deck) != 0) deck.insert(deck.begin(), 0);
    if (deck.empty() && !free.empty() && random.one_in(2))
      deck = {kind == single_element_kind ? 1 : random.between(2, 3)};
    leading_ = deck;
  }
  // A window may need more elements than were drawn.
  for (std::int64_t more = 1; more < 4096 && !is_sound(); more *= 2) {
    for (const std::string& size : free) sizes_[size] += more;
  }
  // The leading axes give way, so that a large fixed size does not multiply the case's.
  for (std::size_t axis = 0; leading_is_free && axis < leading_.value().size(); ++axis) {
    std::int64_t& extent = leading_.value()[axis];
    while (extent > 2 && largest_tensor() > most_drawn_elements) extent = (extent + 1) / 2;
  }
}

Shape ShapeRule::shape(std::size_t tensor) const {
  const ParsedSignature::Tensor& own = parsed_.tensors[tensor];
  Shape result = own.leading ? leading_.value() : Shape();
  for (const SizeExpression& axis : own.axes) result.push_back(size_of(axis, own.name));
  return result;
}

IterationSpace ShapeRule::space() const {
  IterationSpace space;
  space.extents = leading_.value_or(Shape());
  space.attributes = attributes_;
  const auto leading = static_cast<int>(space.extents.size());
  std::map<std::string, int> places;  // a size that a tensor has twice is two axes
  for (const ParsedSignature::Tensor& tensor : parsed_.tensors) {
    const bool input = space.inputs.size() < parsed_.inputs;
    if (tensor.bound) {
      const std::int64_t bound = size_of(*tensor.bound, tensor.name);
      if (bound > std::min<double>(two_to(8 * format_of(*tensor.dtype).bytes - 1), INT32_MAX))
        refuse(fmt::format("{} cannot hold indices below {}", tensor.name, bound));
      space.index_bounds[static_cast<int>(space.inputs.size())] = bound;
    }
    IterationSpace::Axes& axes = (input ? space.inputs : space.outputs).emplace_back();
    for (int axis = 0; tensor.leading && axis < leading; ++axis) axes.push_back(axis);
    std::map<std::string, int> seen;
    for (const SizeExpression& formula : tensor.axes) {
      const auto [place, fresh] = places.emplace(
          fmt::format("{} {}", formula.text(), seen[formula.text()]++), space.extents.size());
      if (fresh) space.extents.push_back(size_of(formula, tensor.name));
      if (fresh && !parsed_.elementwise) space.row.push_back(place->second);
      axes.push_back(place->second);
    }
  }

  space.work = std::accumulate(space.extents.begin(), space.extents.begin() + leading, 1.0,
                               std::multiplies());
  for (const std::string& size : parsed_.sizes) space.work *= static_cast<double>(sizes_.at(size));
  space.work = std::max(space.work, largest_tensor());
  // With several sizes, nothing says how the reference's work grows with one of them.
  if (space.work <= most_beside_a_long_axis) {
    if (leading > 0) space.long_axes.push_back(0);
    if (parsed_.sizes.size() == 1 && !parsed_.tensors[0].axes.empty())
      space.long_axes.push_back(space.inputs[0].back());
  }
  const auto has_rows = [](const IterationSpace::Axes& axes) {
    return !axes.empty() && axes[0] == 0;
  };
  if (leading > 0 && std::ranges::all_of(space.outputs, has_rows)) space.batch = 0;
  return space;
}

}  // namespace opsweep::reference
