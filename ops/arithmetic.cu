// Addition, subtraction, multiplication and division, with their gradients.

#include "elementwise.cuh"
#include "gradient.cuh"

namespace {

template <class T>
__device__ T add(T a, T b) {
  return ops::wrapping(a) + ops::wrapping(b);
}

template <class T>
__device__ T subtract(T a, T b) {
  return ops::wrapping(a) - ops::wrapping(b);
}

template <class T>
__device__ T multiply(T a, T b) {
  return ops::wrapping(a) * ops::wrapping(b);
}

template <class T>
__device__ T divide(T a, T b) {
  return a / b;
}

template <class T>
__device__ ops::Gradients<T> add_grad(T dy, T, T) {
  return {dy, dy};
}

template <class T>
__device__ ops::Gradients<T> sub_grad(T dy, T, T) {
  return {dy, -dy};
}

template <class T>
__device__ ops::Gradients<T> mul_grad(T dy, T a, T b) {
  return {dy * b, dy * a};
}

// b * b overflows long before a / b / b does.
template <class T>
__device__ ops::Gradients<T> div_grad(T dy, T a, T b) {
  const T da = dy / b;
  return {da, -da * (a / b)};
}

}  // namespace

OPS_BINARY("add", add);
OPS_BINARY("sub", subtract);
OPS_BINARY("mul", multiply);
OPS_FLOAT_BINARY("div", divide).ulps(0);
OPS_GRADIENT("add_grad", add_grad);
OPS_GRADIENT("sub_grad", sub_grad);
OPS_GRADIENT("mul_grad", mul_grad);
OPS_GRADIENT("div_grad", div_grad).ulps(3);
