#pragma once

#include "simulator/engine/ptx/module_index.hpp"
#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// Parses one function and binds each name to its declaration in the nearest scope. Operands that
// cannot be read leave a defect on their statement; other malformed text throws Unsimulated.
Function parse_function(std::string_view text, const FileTable& files);

}  // namespace opsweep::sim
