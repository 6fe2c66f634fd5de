#pragma once

#include "core/case.hpp"
#include "harness/system/files.hpp"

namespace opsweep {

// NAME.npy for each input, and NAME_expected.npy, correctly rounded, for each output. An element
// that is not judged is NaN there, or 0 in an integer.
void dump_case(const Path& folder, const Case& c);

// NAME_got.npy for each output, with `suffix` before the dot.
void dump_outputs(const Path& folder, const Operator& op, const Arrays& outputs,
                  const std::string& suffix);

}  // namespace opsweep
