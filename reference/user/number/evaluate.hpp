// Calls a user's reference over a case. It is the user's code, so only a worker does this.
#pragma once

#include <opsweep/operator.h>

#include "reference/user/number/loop_nest.hpp"

namespace opsweep::reference {

// `memory` has the row-major elements of each input, and then the kernel's output or null. Gives
// what the reference did wrong, as in "threw: ...", or "".
std::string evaluate(const OpsweepOperator& op, const LoopNest& nest,
                     std::span<const std::byte* const> memory, const Accuracy& accuracy,
                     const OutcomeSink& sink);

}  // namespace opsweep::reference
