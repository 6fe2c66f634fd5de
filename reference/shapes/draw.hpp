// The shapes that a case's seed stands for. Once released, these never change.
//
// `kind` is the seed modulo 16. In every table, kind 2 is empty, kind 5 has a row of over 1,024
// elements, and kind 11 is a single element.
#pragma once

#include "reference/shapes/sizes.hpp"

namespace opsweep::reference {

constexpr int empty_kind = 2;
constexpr int single_element_kind = 11;

// These choose the open sizes of x[...], of x[...,N] with and without empty rows, and of x[M,N].
void draw_elements(Sizes& sizes, int kind, Random& random);
void draw_any_rows(Sizes& sizes, int kind, Random& random);
void draw_full_rows(Sizes& sizes, int kind, Random& random);
void draw_matrix(Sizes& sizes, int kind, Random& random, std::int64_t least);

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
