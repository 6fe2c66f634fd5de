// How a Python function's case went, in the terms that a worker's case has.
#pragma once

#include <nanobind/nanobind.h>

#include "harness/execute/endings.hpp"

namespace opsweep::python {

// From an opsweep._caller.Complaint. Throws NoVerdict for one that is not the function's fault.
Fault fault_of(nanobind::handle complaint);

struct Outcome {
  // From an opsweep._caller.Outcome. Throws as fault_of does.
  explicit Outcome(nanobind::handle outcome);

  // Throws NoVerdict where the device is to blame, or the simulator cannot run the kernel.
  Faults faults() const;

  Ending ending;
  bool worker_ended = false;
  nanobind::object outputs;  // a list, unless it went wrong
  nanobind::object changed;  // the inputs' memory as bytes, or None if the function left it alone
  std::vector<std::string> configs;
  std::vector<LaunchedKernel> launched;
};

}  // namespace opsweep::python
