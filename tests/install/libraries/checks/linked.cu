#include "launch.hpp"

#if defined(FIRST) && defined(SECOND)
Add add_separable;

OPSWEEP_KERNEL("separable", "add", "f32", launch<add_separable>);

// A second file with a kernel, so that the device link has two to join.
__global__ void unused_kernel() {}
#endif
