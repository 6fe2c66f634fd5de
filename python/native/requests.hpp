// The package's calls, as requests. Each gives the text of results.json, with its advice in Python.
#pragma once

#include "python/native/arrays.hpp"

namespace opsweep::python {

// Paths come as os.fsencode gives them, since they need not be UTF-8.
std::string path_of(nb::handle bytes);

// check_function(call, runner) is for `check` and `replay`, and check_arrays(call, callbacks,
// inputs, outputs) for `assert_matches`. _native.pyi has their types.
void define_checks(nb::module_& module);

}  // namespace opsweep::python
