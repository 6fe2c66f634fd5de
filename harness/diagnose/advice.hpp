// What more can be said about a shrunk failure, by trying things on the kernel.
#pragma once

#include "harness/diagnose/experiments.hpp"
#include "harness/diagnose/fault_record.hpp"
#include "harness/shrink/shrink.hpp"

namespace opsweep {

// The declaration that fits this failure, and under which reruns were free of it, if there is one.
// `shown` is the failure's case or a scaled one, and the record has the case before it was shrunk.
// Unless the failure `repeats`, a rerun that passes shows nothing, and so only a declaration of
// accuracy is tried.
std::optional<Declaration> accepting_declaration(const Failure& failure, const Case& shown,
                                                 const FaultRecord& record, bool repeats,
                                                 Checker& checker, Experiments& experiments);

// Adds a note where the failure hangs on something that a GPU may do otherwise.
void note_simulation(const Failure& failure, Experiments& experiments, Finding& finding);

}  // namespace opsweep
