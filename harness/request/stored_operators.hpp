// Operators that were defined in Python, and whose graphs are stored with the seed files.
#pragma once

#include "harness/execute/plugin.hpp"

namespace opsweep {

struct RecordedOperator {
  std::string name;
  std::string graph;  // as Operator::stored_graph gave it, or empty
};

// Of a seed file, a case's name, or a graph file, which gives no name. Both are empty for a seed
// file that cannot be read, whose own reader says why. Throws BadInput for such a graph file.
RecordedOperator recorded_operator(const std::string& word);

// Adds those in these files, and in these seed folders. A folder gives no operator that is built
// in. Throws BadInput.
void add_stored_operators(const std::vector<std::string>& places, Catalogue& catalogue);

// The kernels of these plugins, or the built-in ones, and their operators, with no GPU touched.
std::vector<KernelEntry> load_without_running(const std::vector<std::string>& impls,
                                              const std::vector<std::string>& flags,
                                              Catalogue& catalogue);

}  // namespace opsweep
