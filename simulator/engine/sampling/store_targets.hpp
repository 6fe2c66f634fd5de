// Which allocations a launch may write, whatever the blocks that ran were seen to do.
#pragma once

#include "simulator/engine/kernel.hpp"

namespace opsweep::sim {

// The values of the parameters that some store's address is derived from. Where that cannot be
// told, as for a pointer that is loaded from memory, it gives every 8 bytes of the parameters.
std::vector<uint64_t> find_store_targets(const Kernel& kernel,
                                         std::span<const std::byte> parameters);

}  // namespace opsweep::sim
