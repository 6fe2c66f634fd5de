// What follows from a function's branches.
#pragma once

#include <vector>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// By statement, with one more for the end: whether a basic block starts there.
std::vector<bool> find_block_starts(const Function& function);

// By register.
struct RegisterUse {
  std::vector<bool> read;
  std::vector<bool> read_unset;  // on some path from the function's start
};

RegisterUse find_register_use(const Function& function);

}  // namespace opsweep::sim
