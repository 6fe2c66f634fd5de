#pragma once

#include <malloc.h>

namespace opsweep {

// Stops malloc from returning memory to the system, so that each case reuses the last one's pages
// without page faults. Call it from main, since it affects the whole process.
inline void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 1 << 20);
}

}  // namespace opsweep
