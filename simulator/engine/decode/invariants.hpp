#pragma once

#include <vector>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// What a function computes alike in every thread of a launch: its parameters, its constants, and
// plain arithmetic on them. That is a third of a short kernel, and need not run for every warp.
struct Invariants {
  std::vector<bool> statements;  // none can fault or is reported, so each may run early
  std::vector<bool> registers;   // written by one of those statements and by nothing else
};

// A register that may be read before it is written starts as garbage in each thread, so is none.
Invariants find_invariants(const Function& function, const std::vector<bool>& read_unset);

}  // namespace opsweep::sim
