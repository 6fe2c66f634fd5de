#pragma once

#include <malloc.h>

namespace opsweep {

// Has a case's arrays take the place of the last one's, and not be paged in afresh. It is for a
// program's main, since it holds for the whole process.
inline void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 1 << 20);
}

}  // namespace opsweep
