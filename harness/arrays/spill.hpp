#pragma once

#include <cstddef>
#include <memory>

namespace opsweep {

// Room for an array that cannot be used where it lies. A large one goes in a mapped temporary file
// with no name, whose pages the system can take back as it does those of the array's own file.
// Throws BadInput.
std::shared_ptr<std::byte> allocate_or_spill(std::size_t bytes);

}  // namespace opsweep
