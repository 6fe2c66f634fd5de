// Rounding to a whole number.

#include "elementwise.cuh"

namespace {

struct Floor {
  template <class T>
  __device__ T operator()(T x) const {
    return floor(x);
  }
};

struct Ceil {
  template <class T>
  __device__ T operator()(T x) const {
    return ceil(x);
  }
};

struct Trunc {
  template <class T>
  __device__ T operator()(T x) const {
    return trunc(x);
  }
};

// round() would take halves away from zero.
struct Round {
  template <class T>
  __device__ T operator()(T x) const {
    return rint(x);
  }
};

}  // namespace

OPS_UNARY("floor", Floor);
OPS_UNARY("ceil", Ceil);
OPS_UNARY("trunc", Trunc);
OPS_UNARY("round", Round);
