// A mutant is one change at one place in the source. It is made in every kernel that has that
// place, such as each instance of a template.
#pragma once

#include <optional>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

struct Mutant {
  uint64_t id;  // never 0; the same in any process, and wherever the source file lies
  std::string file;
  int line;
  std::string change;
  std::vector<uint32_t> places;  // the statements that it changes; in a Kernel, their addresses
};

// With no repeats.
std::vector<Mutant> list_mutants(const Function& function, bool is_triton);

// Nothing if the function has no such mutant. The copy points into the original.
std::optional<Function> with_mutant(const Function& function, bool is_triton, uint64_t id);

}  // namespace opsweep::sim
