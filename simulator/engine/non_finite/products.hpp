// Each cell of a matrix product takes its tag from its own row, column and addend.
#pragma once

#include "simulator/engine/instructions/fragment.hpp"
#include "simulator/engine/non_finite/origins.hpp"

namespace opsweep::sim {

// The operands of one product, which its result may overwrite.
class TaggedProduct {
 public:
  TaggedProduct(const ProductEvent& event, const Origins& origins);

  // Once the result is in its registers.
  void tag_result(const ProductEvent& event, Origins& origins) const;

 private:
  std::vector<TaggedValue> a_, b_, c_;
};

}  // namespace opsweep::sim
