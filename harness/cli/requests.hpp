// The steps that run, replay and flaky share in building a request.
#pragma once

#include "harness/cli/arguments.hpp"
#include "harness/request/request.hpp"

namespace opsweep {

// From the options that all of them take. It has no device, kernels or targets yet.
Request begin_request(const Arguments& arguments);

// Opens the device, prints the heading if there is one, and loads the kernels. A plugin may define
// operators, so with --impl it calls `add_targets` last. Otherwise it calls it first, so that a
// mistyped operator is reported before a missing GPU. A simulator that follows the code is at
// least of `least_architecture`.
void load_kernels_and_targets(Request& request, const Arguments& arguments,
                              const std::string& heading, const std::function<void()>& add_targets,
                              int least_architecture = 0);

// The kernels of --impl, or the built-in ones, for a command that runs none of them.
std::vector<KernelEntry> load_without_running(const Arguments& arguments, Catalogue& catalogue);

}  // namespace opsweep
