// Remainders and the floored quotient. For integers, a zero divisor gives 0.

#include "elementwise.cuh"
#include "gradient.cuh"
#include "quotient.cuh"

namespace {

struct Fmod {
  template <class T>
  __device__ T operator()(T a, T b) const {
    if constexpr (ops::is_integer<T>) {
      return b == 0 || b == -1 ? 0 : a % b;  // MIN % -1 overflows
    } else {
      return fmod(a, b);
    }
  }
};

struct Mod {
  template <class T>
  __device__ T operator()(T a, T b) const {
    const T rest = Fmod()(a, b);
    if constexpr (!ops::is_integer<T>) {
      if (rest == 0) return copysign(rest, b);
    }
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }
};

struct FloorDivide {
  template <class T>
  __device__ T operator()(T a, T b) const {
    if constexpr (ops::is_integer<T>) {
      if (b == 0) return 0;
      if (b == -1) return 0 - ops::wrapping(a);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    } else {
      return ops::floor_quotient(a, b);
    }
  }
};

struct ModGrad {
  template <class T>
  __device__ ops::Gradients<T> operator()(T dy, T a, T b) const {
    return {dy, -dy * ops::floor_quotient(a, b)};
  }
};

struct FmodGrad {
  template <class T>
  __device__ ops::Gradients<T> operator()(T dy, T a, T b) const {
    return {dy, -dy * ops::trunc_quotient(a, b)};
  }
};

}  // namespace

OPS_BINARY("mod", Mod).exact_quotient();
OPS_BINARY("fmod", Fmod).exact_quotient();
OPS_BINARY("floor_divide", FloorDivide).exact_quotient();
OPS_GRADIENT("mod_grad", ModGrad).exact_quotient();
OPS_GRADIENT("fmod_grad", FmodGrad).exact_quotient();
