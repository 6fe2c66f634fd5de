// The package's calls, as requests. Each gives the text of results.json, with its advice in Python.
#pragma once

#include "python/native/arrays.hpp"

namespace opsweep::python {

// Paths come as os.fsencode gives them, since they need not be UTF-8.
std::string path_of(nb::handle bytes);

// For `check` and `replay`. `call` is an opsweep._check.Call, and `caller` a _caller.Caller.
std::string check_function(nb::handle call, nb::handle caller);

// For `assert_matches`. `callbacks` is an opsweep._caller.Callbacks.
std::string check_arrays(nb::handle call, nb::handle callbacks, nb::handle inputs,
                         const nb::list& outputs);

}  // namespace opsweep::python
