#include "harness/generate/layouts.hpp"

#include <array>

namespace opsweep {
namespace {

// Changes one random layout, and each of the others with probability 1/3.
template <class Change>
void change_some(std::vector<Layout>& layouts, Random& random, Change change) {
  const std::int64_t certain = random.between(0, std::ssize(layouts) - 1);
  for (int i = 0; i < std::ssize(layouts); ++i) {
    if (random.one_in(3) || i == certain) change(layouts[i]);
  }
}

}  // namespace

void draw_broadcast(Shapes& operands, const std::vector<bool>& pinned, Random& random) {
  if (operands.size() != 2) return;
  // One operand alone is broadcast in half of the cases, and becomes one number in some of those.
  const bool one_sided = random.one_in(2);
  const std::int64_t side = random.between(0, 1);
  const bool every_axis = one_sided && random.one_in(3);
  const std::size_t rank = std::min(operands[0].size(), operands[1].size());
  for (std::size_t back = 1; back <= rank; ++back) {
    const std::int64_t chosen = one_sided ? side : random.between(0, 1);
    const std::int64_t operand = pinned[chosen] ? 1 - chosen : chosen;
    std::int64_t& extent = operands[operand].end()[-back];
    const bool broadcasts = !random.one_in(3) || every_axis;
    if (broadcasts && !pinned[operand] && operands[1 - operand].end()[-back] == extent) extent = 1;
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

void draw_layout(Layout& layout, LayoutKind kind, Random& random) {
  using Expanded = Layout::Expanded;
  switch (kind) {
    case LayoutKind::transposed: layout.order = Layout::Order::last_two_swapped; break;
    case LayoutKind::stepped: layout.step = static_cast<int>(random.between(2, 3)); break;
    case LayoutKind::padded: layout.padding = random.pick(std::array{1, 3, 8}); break;
    case LayoutKind::unaligned: layout.offset = random.pick(std::array{1, 3, 5, 7}); break;
    case LayoutKind::expanded: layout.expanded = Expanded::all; break;
    case LayoutKind::expanded_first: layout.expanded = Expanded::first; break;
    case LayoutKind::expanded_last: layout.expanded = Expanded::last; break;
    case LayoutKind::expanded_all_but_last: layout.expanded = Expanded::all_but_last; break;
  }
}

}  // namespace opsweep
