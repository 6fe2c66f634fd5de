// What more can be said about a shrunk failure, by trying things on the kernel.
#pragma once

#include "harness/diagnose/experiments.hpp"
#include "harness/shrink/shrink.hpp"

namespace opsweep {

// The declaration under which the kernel would not have this finding, if any. `original` is the
// case before it was shrunk.
std::optional<Declaration> accepting_declaration(const Failure& failure, const Case& original,
                                                 const Accuracy& accuracy,
                                                 Experiments& experiments);

// Adds a note where the failure hangs on something that a GPU may do otherwise.
void note_simulation(const Failure& failure, Experiments& experiments, Finding& finding);

}  // namespace opsweep
