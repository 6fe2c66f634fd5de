// Addition, subtraction, multiplication and division, with their gradients.

#include "elementwise.cuh"
#include "gradient.cuh"

namespace {

struct Add {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return ops::wrapping(a) + ops::wrapping(b);
  }
};

struct Sub {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return ops::wrapping(a) - ops::wrapping(b);
  }
};

struct Mul {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return ops::wrapping(a) * ops::wrapping(b);
  }
};

struct Div {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a / b;
  }
};

struct AddGrad {
  template <class T>
  __device__ ops::Gradients<T> operator()(T dy, T, T) const {
    return {dy, dy};
  }
};

struct SubGrad {
  template <class T>
  __device__ ops::Gradients<T> operator()(T dy, T, T) const {
    return {dy, -dy};
  }
};

struct MulGrad {
  template <class T>
  __device__ ops::Gradients<T> operator()(T dy, T a, T b) const {
    return {dy * b, dy * a};
  }
};

// b * b overflows long before a / b / b does.
struct DivGrad {
  template <class T>
  __device__ ops::Gradients<T> operator()(T dy, T a, T b) const {
    const T da = dy / b;
    return {da, -da * (a / b)};
  }
};

}  // namespace

OPS_BINARY("add", Add);
OPS_BINARY("sub", Sub);
OPS_BINARY("mul", Mul);
OPS_FLOAT_BINARY("div", Div).ulps(0);
OPS_GRADIENT("add_grad", AddGrad);
OPS_GRADIENT("sub_grad", SubGrad);
OPS_GRADIENT("mul_grad", MulGrad);
OPS_GRADIENT("div_grad", DivGrad).ulps(3);
