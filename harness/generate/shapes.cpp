#include "harness/generate/shapes.hpp"

#include <array>

namespace opsweep {
namespace {

Shape draw_extents(Random& random, std::int64_t rank, int least, int most) {
  Shape shape(rank);
  for (std::int64_t& extent : shape) extent = random.between(least, most);
  return shape;
}

// A power of two, or a neighbour of one: each side of a vector, warp, block or tile.
std::int64_t around_width(Random& random, int least_log, int most_log) {
  const std::int64_t width = std::int64_t{1} << random.between(least_log, most_log);
  return width + random.between(-1, 1);
}

Shape draw_empty(Random& random) {
  Shape shape = draw_extents(random, random.between(1, 3), 1, 4);
  const std::int64_t axis = random.between(0, std::ssize(shape) - 1);
  shape[axis] = 0;
  return shape;
}

// Some tensors, and one for certain.
template <class Change>
void change_some(std::vector<Layout>& layouts, Random& random, Change change) {
  const std::int64_t certain = random.between(0, std::ssize(layouts) - 1);
  for (int i = 0; i < std::ssize(layouts); ++i) {
    if (random.one_in(3) || i == certain) change(layouts[i]);
  }
}

}  // namespace

// A braced list is evaluated from left to right, so its draws have a fixed order.
Shape draw_shape(int kind, Random& random) {
  switch (kind) {
    case 0: return {random.between(33, 3000)};
    case 1: return {random.between(2, 9), 2 * random.between(1, 60) + 1};
    case 2: return draw_empty(random);
    case 3: return {around_width(random, 5, 8)};
    case 4: return draw_extents(random, 3, 2, 12);
    case 5: return {random.between(1, 3), random.between(1025, 1400)};
    case 6: return {random.between(2, 17)};
    case 7: return {random.between(2, 6), around_width(random, 2, 8)};
    case 8: return draw_extents(random, 4, 1, 7);
    case 9: return {around_width(random, 9, 12)};
    case 10: return {random.between(2, 12), 8 * random.between(1, 16)};
    case 11: return random.one_in(2) ? Shape() : draw_extents(random, random.between(1, 5), 1, 1);
    case 12: return {random.between(200, 1100), random.between(1, 3)};
    case 13: return draw_extents(random, 5, 2, 5);
    case 14: return {random.between(2, 40), random.between(2, 70)};
    default: return draw_extents(random, random.between(2, 3), 1, 5);
  }
}

void draw_broadcast(Shapes& operands, const std::vector<bool>& pinned, Random& random) {
  if (operands.size() != 2) return;
  // One operand alone is stretched in half of the cases, and becomes one number in some of those.
  const bool one_sided = random.one_in(2);
  const std::int64_t side = random.between(0, 1);
  const bool every_axis = one_sided && random.one_in(3);
  const std::size_t rank = std::min(operands[0].size(), operands[1].size());
  for (std::size_t back = 1; back <= rank; ++back) {
    const std::int64_t chosen = one_sided ? side : random.between(0, 1);
    const std::int64_t operand = pinned[chosen] ? 1 - chosen : chosen;
    std::int64_t& extent = operands[operand].end()[-back];
    const bool stretch = !random.one_in(3) || every_axis;
    if (stretch && !pinned[operand] && operands[1 - operand].end()[-back] == extent) extent = 1;
  }
  // Leading axes of size 1 may as well be missing.
  for (int operand = 0; operand < 2; ++operand) {
    Shape& shape = operands[operand];
    if (random.one_in(2) || pinned[operand] || operands[1 - operand].size() < shape.size())
      continue;
    while (!shape.empty() && shape[0] == 1) shape.erase(shape.begin());
  }
}

void draw_strides(std::vector<Layout>& layouts, Random& random) {
  using Order = Layout::Order;
  change_some(layouts, random, [&](Layout& layout) {
    while (!layout.is_strided()) {
      layout.order = random.pick(std::array{Order::row_major, Order::row_major, Order::column_major,
                                            Order::last_two_swapped});
      layout.step = random.pick(std::array{1, 1, 1, 2, 3});
      layout.padding = random.pick(std::array{0, 0, 0, 1, 3, 8});
    }
  });
}

void draw_offsets(std::vector<Layout>& layouts, Random& random) {
  change_some(layouts, random,
              [&](Layout& layout) { layout.offset = static_cast<int>(random.between(1, 7)); });
}

}  // namespace opsweep
