#pragma once

#include <cstddef>
#include <memory>

namespace opsweep {

// Memory for an array that must be converted or inflated. A large one goes in a mapped, unlinked
// temporary file, whose pages the system can take back as it does those of the array's own file.
// Throws BadInput.
std::shared_ptr<std::byte> allocate_or_spill(std::size_t bytes);

}  // namespace opsweep
