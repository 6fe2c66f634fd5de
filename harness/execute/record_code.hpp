// Writes down which device code nvcc puts into a plugin, as system/code_record.hpp reads it.
#pragma once

#include <vector>

#include "harness/system/files.hpp"

namespace opsweep {

// From what `nvcc --dryrun` printed and the PTX files that --keep left. It is empty where they do
// not settle it, as under -rdc, where the device linker has its say.
std::string record_code(std::string_view dry_run, const std::vector<Path>& kept_ptx);

}  // namespace opsweep
