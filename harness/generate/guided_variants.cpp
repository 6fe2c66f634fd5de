#include "harness/generate/guided_variants.hpp"

#include <algorithm>

#include "core/containers.hpp"

namespace opsweep::guided {
namespace {

// One more axis in front of each input that has "...".
void add_batch(CaseName& name) {
  const Operator& op = *name.op;
  for (auto& [input, shape] : name.overrides.shapes) {
    if (op.is_pointwise() ? input >= op.first_operand : op.axes[input].starts_with("[..."))
      shape.insert(shape.begin(), 2);
  }
  const auto axis = name.overrides.attributes.find("axis");
  if (axis != name.overrides.attributes.end()) ++axis->second;
}

// Only an operand that is not pinned can be broadcast.
void broadcast_last(CaseName& name) {
  name.broadcast = true;
  name.overrides.shapes.erase(std::prev(name.overrides.shapes.end()));
}

std::vector<Space::Change> layout_changes(const Operator& op, const Declarations& declared) {
  std::vector<Space::Change> all;
  if (op.is_pointwise() || op.axes[0].starts_with("[...")) all.emplace_back(add_batch);
  for (const InPlace& pair : declared.in_place) {
    if (!declared.always_in_place)
      all.emplace_back([pair](CaseName& name) { name.in_place = pair; });
  }
  if (declared.broadcast && op.is_pointwise() && std::ssize(op.inputs) > op.first_operand + 1)
    all.emplace_back(broadcast_last);
  if (declared.any_stream) all.emplace_back([](CaseName& name) { name.nonblocking = true; });
  if (declared.graph_safe) all.emplace_back([](CaseName& name) { name.graph = true; });
  for (const LayoutCombination& combination : layout_combinations(op, declared)) {
    if (combination.batched) continue;
    all.emplace_back([layouts = combination.layouts](CaseName& name) {
      name.layouts = layouts;
      name.strided = name.unaligned = false;
      name.in_place.reset();
    });
  }
  return all;
}

// The cheapest way to make room for a new attribute, as a larger window needs a larger image. No
// size falls, since that would probably leave the path.
std::optional<Point> with_room(const Space& space, const Point& point) {
  if (space.place(point)) return point;
  for (const double factor : {2, 4}) {
    std::vector<Point> larger{point};  // the first has every size larger
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (space.variables()[i].is_size()) larger[0][i] = larger.emplace_back(point)[i] *= factor;
    }
    const auto cheapest =
        std::ranges::min_element(larger, {}, [&](const Point& one) { return space.work_at(one); });
    if (space.place(*cheapest)) return *cheapest;
  }
  return std::nullopt;
}

// Each attribute in turn at the least and the greatest of the other values that seeds give it.
std::vector<Point> other_attributes(const Space& space, const Point& point) {
  std::vector<Point> all;
  for (const bool greatest : {false, true}) {
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (space.variables()[i].is_size()) continue;
      std::set<double> values = space.usual_values(i);
      values.erase(point[i]);
      if (values.size() < (greatest ? 2U : 1U)) continue;
      Point other = point;
      other[i] = greatest ? *values.rbegin() : *values.begin();
      if (auto roomy = with_room(space, other)) all.push_back(std::move(*roomy));
    }
  }
  return all;
}

}  // namespace

const std::string& plain_family(const std::vector<std::string>& families) {
  const auto dense = std::ranges::find(families, "dense");
  return dense != families.end() ? *dense : families.front();
}

std::vector<Variant> variants_of(const Space& space, const Point& point,
                                 const std::vector<std::string>& families) {
  const std::string& plain = plain_family(families);
  const std::vector<Space::Change> layouts = layout_changes(space.op(), space.declarations());
  const std::vector<Point> attributes = other_attributes(space, point);
  std::vector<Variant> all;
  for (std::size_t i = 0; i < std::max({families.size(), layouts.size(), attributes.size()}); ++i) {
    if (i < families.size()) all.push_back({point, families[i]});
    if (i < layouts.size()) all.push_back({point, plain, layouts[i]});
    if (i < attributes.size()) all.push_back({attributes[i], plain});
  }
  return all;
}

std::vector<Variant> redrawn(const Point& point, const std::vector<std::string>& families) {
  return map_to_vector(families, [&](const std::string& family) {
    return Variant{point, family, [](CaseName& name) { ++name.seed; }};
  });
}

}  // namespace opsweep::guided
