// The combinations of its tensors' layouts that a sweep gives a kernel, one case for each.
#pragma once

#include "core/case_name.hpp"
#include "core/declarations.hpp"

namespace opsweep {

struct LayoutCombination {
  std::map<int, LayoutKind> layouts;  // as in a name; the other tensors are contiguous
  bool batched = false;               // the tensors have three axes, and not two
};

// Those that the declarations allow. The ones most likely to show a fault come first.
std::vector<LayoutCombination> layout_combinations(const Operator& op,
                                                   const Declarations& declarations);

// The ways in which an input can have strides of 0.
constexpr LayoutKind expanded_kinds[] = {LayoutKind::expanded, LayoutKind::expanded_last,
                                         LayoutKind::expanded_first,
                                         LayoutKind::expanded_all_but_last};

}  // namespace opsweep
