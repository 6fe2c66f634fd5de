// Judges results that were computed elsewhere, for `opsweep compare` and for Python.
#pragma once

#include "core/accuracy.hpp"
#include "core/case.hpp"
#include "reports/results.hpp"

namespace opsweep {

// `got` has the outputs' shapes and dtypes. The result is concluded, and has no name yet.
KernelResult compare_outputs(const Case& c, const Arrays& got, const Accuracy& accuracy);

}  // namespace opsweep
