// The broadcasts and layouts that a case's seed stands for. Once released, these never change.
#pragma once

#include "core/case.hpp"
#include "core/case_name.hpp"
#include "core/random.hpp"

namespace opsweep {

// Sets some axes of the operands that are not pinned to size 1. The broadcast shape stays the same.
void draw_broadcast(Shapes& operands, const std::vector<bool>& pinned, Random& random);

// Each changes at least one of the layouts.
void draw_strides(std::vector<Layout>& layouts, Random& random);
void draw_offsets(std::vector<Layout>& layouts, Random& random);

// Changes one layout as its kind says, with the step, the padding or the offset drawn.
void draw_layout(Layout& layout, LayoutKind kind, Random& random);

}  // namespace opsweep
