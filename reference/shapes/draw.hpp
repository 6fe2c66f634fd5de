// The shapes that a case's seed stands for, by kind. Once released, these never change.
//
// In all three, kind 2 is empty, kind 5 has a row past 1,024, and kind 11 is a single element.
#pragma once

#include "core/random.hpp"
#include "core/shape.hpp"

namespace opsweep::reference {

// Of any rank.
Shape draw_shape(int kind, Random& random);

// A matrix product's M, N and K.
Shape draw_product(int kind, Random& random);

// A batch, channels, a height and a width. Only the batch is ever 0.
Shape draw_image(int kind, Random& random);

Shape draw_extents(Random& random, std::int64_t rank, int least, int most);

// A power of two, or a neighbour of one: each side of a vector, warp, block or tile.
std::int64_t around_width(Random& random, int least_log, int most_log);

}  // namespace opsweep::reference
