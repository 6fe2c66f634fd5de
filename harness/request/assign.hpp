// Which of a request's cases each of its kernels gets.
#pragma once

#include "harness/request/request.hpp"

namespace opsweep {

// One for each kernel that has anything to run. They point into the request.
std::vector<Assignment> assign(const Request& request);

// A skipped result, if none of these assignments has a kernel that takes the target.
std::optional<KernelResult> no_kernel_result(const Target& target, const Request& request,
                                             const std::vector<Assignment>& assignments);

}  // namespace opsweep
