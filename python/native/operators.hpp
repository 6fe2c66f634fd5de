// Operators as Python holds them.
#pragma once

#include <nanobind/nanobind.h>

#include "core/catalogue.hpp"

namespace opsweep::python {

// opsweep._native.Operator. Case names and seed files are read against its catalogue.
struct OperatorHandle {
  Catalogue catalogue;
  const Operator* op = nullptr;
};

void define_operators(nanobind::module_& module);

}  // namespace opsweep::python
