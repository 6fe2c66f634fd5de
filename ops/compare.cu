// Comparisons. fmax and fmin would drop a NaN.

#include "elementwise.cuh"

namespace {

template <class T>
__device__ bool is_nan(T x) {
  if constexpr (ops::is_integer<T>) {
    return false;
  } else {
    return isnan(x);
  }
}

struct Maximum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a > b || is_nan(a) ? a : b;
  }
};

struct Minimum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a < b || is_nan(a) ? a : b;
  }
};

struct NotEqual {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a != b ? 1 : 0;
  }
};

}  // namespace

OPS_BINARY("maximum", Maximum);
OPS_BINARY("minimum", Minimum);
OPS_BINARY("not_equal", NotEqual);
