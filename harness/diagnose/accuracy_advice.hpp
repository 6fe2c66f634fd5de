// Finds the declaration of accuracy under which outputs that failed would pass.
#pragma once

#include <optional>
#include <span>

#include "harness/execute/executor.hpp"
#include "harness/shrink/shrink.hpp"

namespace opsweep {

struct CaseOutputs {
  Case c;
  Arrays outputs;
};

// The declaration under which the outputs of this run would be free of the fault, and those of the
// other cases too, if there is one that fits the fault.
std::optional<Declaration> accepting_accuracy(const Failure& failure, const Execution& run,
                                              const Accuracy& accuracy,
                                              std::span<const CaseOutputs> others = {});

}  // namespace opsweep
