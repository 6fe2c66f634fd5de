// Python's arrays, as a case's inputs and outputs.
#pragma once

#include <nanobind/nanobind.h>

#include "core/operator.hpp"
#include "harness/execute/executor.hpp"

namespace opsweep::python {

namespace nb = nanobind;

template <class T = std::string>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

// Inputs and outputs come as pairs of a contiguous array in host memory and its dtype's name.

Shapes shapes_of(const nb::list& arrays);

// The case that these inputs make. The first output's dtype decides where theirs leave it open.
// Throws BadInput.
Case given_case(const Operator& op, nb::handle inputs, const nb::list& outputs,
                Attributes attributes);

// Copies them, or gives a fault if their number, dtypes or shapes are not the case's. Its message
// starts with `source`. A reduction's result may keep its dimensions.
Execution take_outputs(const nb::list& outputs, const CaseSpec& spec, const std::string& source);

}  // namespace opsweep::python
