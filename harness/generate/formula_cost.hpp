// How much work a user's formula does, from counting its steps on a few small cases.
#pragma once

#include "core/operator.hpp"

namespace opsweep {

// The reads and operations that the operator's formula would make in this space; 0 for a built-in
// operator. The count does not depend on the machine.
double formula_steps(const Operator& op, const IterationSpace& space);

}  // namespace opsweep
