#include "reference/shapes/draw.hpp"

namespace opsweep::reference {
namespace {

Shape draw_empty(Random& random) {
  Shape shape = draw_extents(random, random.between(1, 3), 1, 4);
  const std::int64_t axis = random.between(0, std::ssize(shape) - 1);
  shape[axis] = 0;
  return shape;
}

// The shape gets more axes if `axis` needs them. If the row may not be empty, its 0 moves to the
// first of the other axes.
void choose_rows(Sizes& sizes, Shape shape, bool may_be_empty) {
  if (sizes.leading) return;  // an input is given, and N with it
  const std::int64_t axis = sizes.has("axis") ? sizes.integer("axis") : -1;
  while (std::ssize(shape) < std::max(axis + 1, -axis))
    shape.insert(shape.begin(), shape.empty() ? 1 : 2);

  const auto row = shape.begin() + sizes.row_axis(std::ssize(shape));
  const bool moves_zero = *row == 0 && !may_be_empty;
  sizes.choose('N', moves_zero ? 3 : *row);
  shape.erase(row);
  if (moves_zero && !shape.empty()) shape[0] = 0;
  sizes.leading = std::move(shape);
}

}  // namespace

void draw_elements(Sizes& sizes, int kind, Random& random) {
  sizes.leading = sizes.leading.value_or(draw_shape(kind, random));
}

void draw_any_rows(Sizes& sizes, int kind, Random& random) {
  choose_rows(sizes, draw_shape(kind, random), true);
}

void draw_full_rows(Sizes& sizes, int kind, Random& random) {
  choose_rows(sizes, draw_shape(kind, random), false);
}

void draw_matrix(Sizes& sizes, int kind, Random& random, std::int64_t least) {
  Shape shape = draw_shape(kind, random);
  sizes.choose('N', std::max(shape.empty() ? 1 : shape.back(), least));
  if (!shape.empty()) shape.pop_back();
  sizes.choose('M', std::max(element_count(shape), least));
}

Shape draw_extents(Random& random, std::int64_t rank, int least, int most) {
  Shape shape(rank);
  for (std::int64_t& extent : shape) extent = random.between(least, most);
  return shape;
}

std::int64_t around_width(Random& random, int least_log, int most_log) {
  const std::int64_t width = std::int64_t{1} << random.between(least_log, most_log);
  return width + random.between(-1, 1);
}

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

Shape draw_product(int kind, Random& random) {
  switch (kind) {
    case 0: return draw_extents(random, 3, 17, 50);
    case 1:
      return {2 * random.between(1, 9) + 1, 2 * random.between(1, 9) + 1,
              2 * random.between(1, 30) + 1};
    case 2: {
      Shape shape = draw_extents(random, 3, 1, 4);
      const std::int64_t axis = random.between(0, 2);
      shape[axis] = 0;
      return shape;
    }
    case 3:
      return {around_width(random, 4, 6), around_width(random, 4, 6), around_width(random, 3, 5)};
    case 4: return draw_extents(random, 3, 2, 12);
    case 5: return {random.between(1, 3), random.between(1, 3), random.between(1025, 1400)};
    case 6: return {1, random.between(2, 130), random.between(2, 130)};
    case 7:
      return {around_width(random, 2, 4), around_width(random, 2, 4), around_width(random, 2, 7)};
    case 8: return draw_extents(random, 3, 1, 7);
    case 9: return {random.between(1, 5), around_width(random, 7, 10), random.between(1, 9)};
    case 10:
      return {16 * random.between(1, 3), 16 * random.between(1, 3), 16 * random.between(1, 3)};
    case 11: return {1, 1, 1};
    case 12: return {random.between(200, 1100), random.between(1, 3), random.between(1, 9)};
    case 13: return {random.between(65, 135), random.between(65, 135), random.between(1, 3)};
    case 14:
      return {8 << random.between(0, 3), 8 << random.between(0, 3), 8 << random.between(0, 3)};
    default: return {random.between(2, 12), random.between(2, 12), random.between(65, 300)};
  }
}

Shape draw_image(int kind, Random& random) {
  switch (kind) {
    case 2: return {0, random.between(1, 3), random.between(1, 4), random.between(1, 4)};
    case 3: return {1, random.between(1, 2), random.between(1, 3), around_width(random, 4, 6)};
    case 5: return {1, 1, 1, random.between(1025, 1100)};
    case 7: return {1, around_width(random, 3, 5), random.between(1, 3), random.between(1, 3)};
    case 9:
      return {1, random.between(1, 2), around_width(random, 4, 4), around_width(random, 4, 4)};
    case 10: return {random.between(1, 2), 8, 4, 4 * random.between(1, 2)};
    case 11: return {1, 1, 1, 1};
    case 12:
      return {random.between(9, 70), random.between(1, 2), random.between(1, 2),
              random.between(1, 2)};
    default:
      return {random.between(1, 3), random.between(1, 5), random.between(1, 5),
              random.between(1, 7)};
  }
}

}  // namespace opsweep::reference
