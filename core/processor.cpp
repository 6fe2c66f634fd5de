#include "core/processor.hpp"

#include <utility>

#include "core/estimates.hpp"

namespace opsweep {
namespace {

thread_local bool avx512_is_chosen = false;

bool has_avx512() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw");
#else
  return false;
#endif
}

}  // namespace

bool has_simd() {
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

SimdTargetScope::SimdTargetScope(std::int64_t elements)
    : before_(std::exchange(avx512_is_chosen, elements >= avx512_from && has_avx512())) {}

SimdTargetScope::~SimdTargetScope() { avx512_is_chosen = before_; }

bool uses_avx512() { return avx512_is_chosen; }

}  // namespace opsweep
