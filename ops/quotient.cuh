// Integer quotients that are exact up to 2^p.
#pragma once

#include "numbers.cuh"

namespace ops {

// trunc(|a| / |b|), and whether anything is left over.
template <class T>
struct IntegerPart {
  T magnitude;
  bool inexact;
};

// Rounding never carries a quotient across an integer, only up to one. So trunc(a / b) is
// right or one too large, and the sign of the fused remainder, which is exact, says which.
template <class T>
__device__ IntegerPart<T> integer_part(T a, T b) {
  a = fabs(a);
  b = fabs(b);
  const T guess = trunc(a / b);
  const T rest = fma(-guess, b, a);
  return {rest < 0 && isfinite(guess) ? guess - 1 : guess, rest != 0};
}

template <class T>
__device__ T trunc_quotient(T a, T b) {
  const T magnitude = integer_part(a, b).magnitude;
  return signbit(a) != signbit(b) ? -magnitude : magnitude;
}

template <class T>
__device__ T floor_quotient(T a, T b) {
  const IntegerPart<T> part = integer_part(a, b);
  if (signbit(a) == signbit(b)) return part.magnitude;
  // With an infinite divisor the remainder is NaN, so a zero dividend needs its own test.
  return part.inexact && a != 0 ? -part.magnitude - 1 : -part.magnitude;
}

}  // namespace ops
