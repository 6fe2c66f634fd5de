#include "core/estimates.hpp"

namespace opsweep {

bool has_vectors() {
#if defined(__x86_64__)
  // Every processor with these has F16C too.
  static const bool has = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          __builtin_cpu_supports("bmi2");
  return has;
#elif defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

}  // namespace opsweep
