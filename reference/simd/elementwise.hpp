// Vector code for the elementwise rules that sweeps spend most on. Each agrees with the operator's
// own rule, which stays the definition. All need has_simd().
#pragma once

#include <cstdint>

namespace opsweep::simd {

// An elementwise result from operands of up to 32 bits. A unary one does not read `b`.
using Elementwise = void (*)(const double* a, const double* b, double* result, std::int64_t count);

void sums(const double* a, const double* b, double* result, std::int64_t count);
void differences(const double* a, const double* b, double* result, std::int64_t count);
void products(const double* a, const double* b, double* result, std::int64_t count);
void quotients(const double* a, const double* b, double* result, std::int64_t count);
void floored_remainders(const double* a, const double* b, double* result, std::int64_t count);
void truncated_remainders(const double* a, const double* b, double* result, std::int64_t count);
void exponentials(const double* a, const double* b, double* result, std::int64_t count);

}  // namespace opsweep::simd
