// nvcc leaves a * b + c as two instructions with no rounding modifier, and ptxas fuses them where
// every use of the product is such an add or sub in the same basic block.
#pragma once

#include <cstdint>
#include <map>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// By statement number.
struct FusionPlan {
  struct Sum {
    uint32_t product;  // the statement of the mul
    uint32_t operand;  // which of the sum's operands that is: 1 or 2
  };
  struct Product {
    bool factors_change = false;  // before its last sum, so they need a copy
  };

  std::map<uint32_t, Sum> sums;
  std::map<uint32_t, Product> products;
};

// A sum of two products is fused with its first operand.
FusionPlan plan_fusion(const Function& function);

}  // namespace opsweep::sim
