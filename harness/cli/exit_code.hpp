#pragma once

#include <functional>

namespace opsweep {

// The command's own exit code. What it throws is printed, and gets the code of its kind.
int exit_code_of(const std::function<int()>& command);

}  // namespace opsweep
