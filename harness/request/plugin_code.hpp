// All the device code of the user's plugins, so that results can say what never ran.
#pragma once

#include "harness/sweep/assignment.hpp"

namespace opsweep {

struct PluginCode {
  Coverage coverage;  // with nothing reached
  std::vector<SourceExcerpt> source;
  std::vector<protocol::KernelCode> kernels;  // with their mutants, if those were asked for
};

// Empty unless this is a sweep on the simulator.
PluginCode read_plugin_code(const std::vector<Assignment>& assignments,
                            const SweepSettings& settings, bool with_mutants);

}  // namespace opsweep
