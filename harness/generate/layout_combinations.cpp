#include "harness/generate/layout_combinations.hpp"

#include <algorithm>
#include <optional>

namespace opsweep {
namespace {

using Choice = std::optional<LayoutKind>;  // nothing for a contiguous tensor
constexpr Choice choices[] = {std::nullopt, LayoutKind::transposed, LayoutKind::padded,
                              LayoutKind::stepped};

class Combinations {
 public:
  explicit Combinations(const Operator& op)
      : tensors_(static_cast<int>(op.inputs.size() + op.outputs.size())) {}

  void add(LayoutCombination combination) {
    const auto is_same = [&](const LayoutCombination& other) {
      return other.layouts == combination.layouts && other.batched == combination.batched;
    };
    if (!combination.layouts.empty() && std::ranges::none_of(all, is_same))
      all.push_back(std::move(combination));
  }

  // A fast path that is chosen by some tensors' layouts may overlook those of the others. So each
  // layout of the tensors from `first` to before `end` meets each layout of the rest.
  void add_pairs(int first, int end, bool batched) {
    for (const Choice inside : choices) {
      for (const Choice outside : choices) {
        // A third axis changes little but what a transposition does.
        if (batched && inside != LayoutKind::transposed && outside != LayoutKind::transposed)
          continue;
        LayoutCombination combination{{}, batched};
        for (int tensor = 0; tensor < tensors_; ++tensor) {
          if (const Choice own = tensor >= first && tensor < end ? inside : outside)
            combination.layouts[tensor] = *own;
        }
        add(std::move(combination));
      }
    }
  }

  std::vector<LayoutCombination> all;

 private:
  int tensors_;
};

bool may_be_a_matrix(const Operator& op, int tensor) {
  return op.is_pointwise() || op.axes[tensor].find_first_of(",.") != std::string::npos;
}

}  // namespace

std::vector<LayoutCombination> layout_combinations(const Operator& op,
                                                   const Declarations& declarations) {
  const auto inputs = static_cast<int>(op.inputs.size());
  const auto tensors = inputs + static_cast<int>(op.outputs.size());
  Combinations combinations(op);
  for (const LayoutKind kind : expanded_kinds) {
    for (const int input : declarations.zero_strides)
      combinations.add({{{input, kind}}, kind == LayoutKind::expanded_first});
  }
  for (int tensor = 0; declarations.unaligned && tensor < tensors; ++tensor)
    combinations.add({{{tensor, LayoutKind::unaligned}}});
  if (!declarations.strided) return combinations.all;

  combinations.add_pairs(0, inputs, false);
  for (int tensor = 0; tensor < tensors; ++tensor) {
    if (may_be_a_matrix(op, tensor)) {
      combinations.add_pairs(tensor, tensor + 1, false);
    } else {
      combinations.add({{{tensor, LayoutKind::stepped}}});
    }
  }
  combinations.add_pairs(0, inputs, true);
  return combinations.all;
}

}  // namespace opsweep
