// Changes a case's sizes and keeps it valid. These throw BadInput where the operator's rules forbid
// the result.
#pragma once

#include "core/case.hpp"

namespace opsweep {

// The same case with the iteration space's `axis` cut to `length` from `start`, or repeated to
// reach it.
Case with_window(const Case& c, int axis, std::int64_t start, std::int64_t length);

// Drops an axis of the iteration space by keeping its first slice.
Case without_axis(const Case& c, int axis);

// After a change of shapes, attributes or values: brings the sizes that follow from others, and
// every index, back into line.
Case made_consistent(Case c);

}  // namespace opsweep
