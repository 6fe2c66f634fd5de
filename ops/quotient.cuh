// Whole quotients that are exact up to 2^p.
#pragma once

#include "numbers.cuh"

namespace ops {

// trunc(|a| / |b|), and whether anything is left over.
template <class T>
struct WholePart {
  T size;
  bool inexact;
};

// Rounding never carries a quotient across a whole number, only up to one. So trunc(a / b) is
// right or one too large, and the sign of the fused remainder, which is exact, says which.
template <class T>
__device__ WholePart<T> whole_part(T a, T b) {
  a = fabs(a);
  b = fabs(b);
  const T guess = trunc(a / b);
  const T rest = fma(-guess, b, a);
  return {rest < 0 && isfinite(guess) ? guess - 1 : guess, rest != 0};
}

template <class T>
__device__ T trunc_quotient(T a, T b) {
  const T size = whole_part(a, b).size;
  return signbit(a) != signbit(b) ? -size : size;
}

template <class T>
__device__ T floor_quotient(T a, T b) {
  const WholePart<T> whole = whole_part(a, b);
  if (signbit(a) == signbit(b)) return whole.size;
  // With an infinite divisor the remainder is NaN, so a zero dividend needs its own test.
  return whole.inexact && a != 0 ? -whole.size - 1 : -whole.size;
}

}  // namespace ops
