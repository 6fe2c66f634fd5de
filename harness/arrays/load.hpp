#pragma once

#include "core/array.hpp"
#include "harness/arrays/stored.hpp"

namespace opsweep {

// Row-major and in this dtype, in the file's own bytes where they are that already. Throws BadInput
// for damaged data, or for the first value that the dtype does not hold exactly.
Array load(const Stored& stored, DType dtype);

}  // namespace opsweep
