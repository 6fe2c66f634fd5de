// The broadcasts and layouts that a case's seed stands for. Once released, these never change.
#pragma once

#include "core/case.hpp"
#include "core/random.hpp"

namespace opsweep {

// Sets some axes of the operands that are not pinned to size 1. The broadcast shape stays the same.
void draw_broadcast(Shapes& operands, const std::vector<bool>& pinned, Random& random);

// Each changes at least one of the layouts.
void draw_strides(std::vector<Layout>& layouts, Random& random);
void draw_offsets(std::vector<Layout>& layouts, Random& random);

}  // namespace opsweep
