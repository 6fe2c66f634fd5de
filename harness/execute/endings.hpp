// Turns the ways in which a launch can go wrong into faults.
#pragma once

#include "harness/execute/executor.hpp"

namespace opsweep {

struct Ending {
  std::vector<protocol::RuntimeFinding> findings;
  protocol::Done done;
  std::optional<Fault> death;

  bool went_wrong() const { return death || !done.thrown.empty() || !done.error_name.empty(); }
};

// Where the simulator saw it happen, the CUDA error or the exit that
// followed is no second fault. Throws NoVerdict where the device or the build is to blame.
Faults faults_of(const Ending& ending, bool plugin_has_ptx);

// Adds what the simulator saw of a launch that ran to its end, apart from its faults.
void add_observations(const std::vector<protocol::RuntimeFinding>& findings, Execution& execution);

// The fault that a checker saw, with its places as its identity.
Fault fault_at(Cause cause, const protocol::RuntimeFinding& reported);

// "file:line in kernel"
std::string source_of(const protocol::RuntimeFinding& reported);

}  // namespace opsweep
