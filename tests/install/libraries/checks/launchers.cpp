#include "launch.hpp"

Add add_through_host, add_objects, add_shared;

OPSWEEP_KERNEL("archive", "add", "f32", launch<add_through_host>);
OPSWEEP_KERNEL("objects [1]", "add", "f32", launch<add_objects>);
OPSWEEP_KERNEL("shared", "add", "f32", launch<add_shared>);
