// `run --in`: the kernels on a user's arrays, in place of planned cases.
#pragma once

#include "harness/cli/arguments.hpp"
#include "harness/request/request.hpp"

namespace opsweep {

// Reads the arrays, and loads the kernels. Throws BadInput for an option that chooses other cases.
void add_given_case(Request& request, const Arguments& arguments);

}  // namespace opsweep
