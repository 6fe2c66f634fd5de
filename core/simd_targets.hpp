// Highway, set up to compile the file that HWY_TARGET_INCLUDE names once for each SIMD target:
// AVX-512 and AVX2 on x86-64, and NEON on aarch64. Each pass has a namespace of its own.
#pragma once

#include "core/processor.hpp"

#define HWY_DISABLE_PCLMUL_AES
#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX2
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_AVX3))
#define OPSWEEP_SIMD(name) \
  (::opsweep::uses_avx512() ? ::opsweep::simd::N_AVX3::name : ::opsweep::simd::N_AVX2::name)
#else
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define OPSWEEP_SIMD(name) ::opsweep::simd::HWY_NAMESPACE::name
#endif

#include <hwy/foreach_target.h>
