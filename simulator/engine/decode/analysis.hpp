// What is worked out about a function before its statements are decoded.
#pragma once

#include <map>
#include <vector>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// Whether a basic block starts at each statement. There is one extra entry for the end.
std::vector<bool> find_block_starts(const Function& function);

// By register.
struct RegisterUse {
  std::vector<bool> read;
  std::vector<bool> read_unset;  // on some path from the function's start
  std::vector<bool> written_once;
};

RegisterUse find_register_use(const Function& function);

// Values that are the same in every thread of a launch: parameters, constants, and plain arithmetic
// on them. They are a third of a short kernel, and need not be computed by every warp.
struct Invariants {
  std::vector<bool> statements;  // none can fault or is reported, so each may run early
  std::vector<bool> registers;   // written by one of those statements and by nothing else
};

// A register that may be read before it is written holds garbage at first, so is not invariant.
Invariants find_invariants(const Function& function, const RegisterUse& use);

// nvcc leaves a * b + c as two instructions with no rounding modifier. ptxas fuses them if every
// use of the product is such an add or sub in the same basic block. Keys are statement numbers.
struct FusionPlan {
  struct Sum {
    uint32_t product;  // the statement of the mul
    uint32_t operand;  // which of the sum's operands that is: 1 or 2
  };

  std::map<uint32_t, Sum> sums;
  // True if a factor is overwritten before the last sum, so the factors need a copy.
  std::map<uint32_t, bool> products;
};

// A sum of two products is fused with its first operand.
FusionPlan plan_fusion(const Function& function);

}  // namespace opsweep::sim
