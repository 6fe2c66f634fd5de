// SIMD variants of the elementwise rules that sweeps spend most time on. The operator's scalar rule
// stays the definition.
#pragma once

#include <cstdint>

namespace opsweep::simd {

enum class Elementwise { none, add, sub, mul, div, mod, fmod, exp };

// For operands of up to 32 bits, widened. A unary operation ignores `b`. It needs has_simd().
void apply(Elementwise operation, const double* a, const double* b, double* result,
           std::int64_t count);

}  // namespace opsweep::simd
