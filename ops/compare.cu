// Comparisons. fmax and fmin would drop a NaN.

#include "elementwise.cuh"

namespace {

// Unlike isnan, it takes integers too.
template <class T>
__device__ bool is_nan(T x) {
  return x != x;
}

template <class T>
__device__ T maximum(T a, T b) {
  return a > b || is_nan(a) ? a : b;
}

template <class T>
__device__ T minimum(T a, T b) {
  return a < b || is_nan(a) ? a : b;
}

template <class T>
__device__ T not_equal(T a, T b) {
  return a != b ? 1 : 0;
}

}  // namespace

OPS_BINARY("maximum", maximum);
OPS_BINARY("minimum", minimum);
OPS_BINARY("not_equal", not_equal);
