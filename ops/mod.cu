// Remainders and the floored quotient. For integers, a zero divisor gives 0.

#include "elementwise.cuh"
#include "gradient.cuh"
#include "quotient.cuh"

namespace {

template <class T>
__device__ T truncated_mod(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || b == -1 ? 0 : a % b;  // MIN % -1 overflows
  } else {
    return fmod(a, b);
  }
}

template <class T>
__device__ T floored_mod(T a, T b) {
  const T rest = truncated_mod(a, b);
  if constexpr (!std::is_integral_v<T>) {
    if (rest == 0) return copysign(rest, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
__device__ T floor_divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (b == -1) return 0 - ops::wrapping(a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  } else {
    return ops::floor_quotient(a, b);
  }
}

template <class T>
__device__ ops::Gradients<T> mod_grad(T dy, T a, T b) {
  return {dy, -dy * ops::floor_quotient(a, b)};
}

template <class T>
__device__ ops::Gradients<T> fmod_grad(T dy, T a, T b) {
  return {dy, -dy * ops::trunc_quotient(a, b)};
}

}  // namespace

OPS_BINARY("mod", floored_mod).exact_quotient();
OPS_BINARY("fmod", truncated_mod).exact_quotient();
OPS_BINARY("floor_divide", floor_divide).exact_quotient();
OPS_GRADIENT("mod_grad", mod_grad).exact_quotient();
OPS_GRADIENT("fmod_grad", fmod_grad).exact_quotient();
