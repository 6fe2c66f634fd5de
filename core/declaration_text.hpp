// Declarations as a user types them, outside C++.
#pragma once

#include "core/declarations.hpp"

namespace opsweep {

// Each text is one declaration or a chain, spelled as on a kernel: `.ulps(2).accumulates("f16")`.
// The first dot, empty parentheses and quotes may be left out, and `depth` takes a number. Throws
// BadInput.
Declarations parse_declarations(const std::vector<std::string>& texts, const Operator& op);

}  // namespace opsweep
