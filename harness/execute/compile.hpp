// Compiles a user's .cu file into a plugin, through a cache.
#pragma once

#include <vector>

#include "harness/system/files.hpp"

namespace opsweep {

// The plugin's path. It is built again when the source, a header that it includes, a flag or the
// compiler has changed. `target` is nvcc's -gencode value, used unless the flags name their own.
// Throws BadInput with the compiler's output.
Path compile_plugin(const Path& source, const std::vector<std::string>& flags,
                    const std::string& target);

// A hash of the source, its own headers and the flags, which is the same on any machine. The file
// must have been through `compile_plugin` with the same arguments.
std::string source_hash(const Path& source, const std::vector<std::string>& flags,
                        const std::string& target);

}  // namespace opsweep
