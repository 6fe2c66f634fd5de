// Judges results that were computed elsewhere, for `opsweep compare` and for Python.
#pragma once

#include "harness/diagnose/checker.hpp"

namespace opsweep {

// For an executor that has one case's outputs.
KernelResult compare_outputs(const Case& c, Checker& checker);

}  // namespace opsweep
