// Powers.

#include "elementwise.cuh"
#include "gradient.cuh"

namespace {

// Where the power is constant in an operand its gradient is 0, though the formula gives 0 * inf.
template <class T>
__device__ ops::Gradients<T> pow_grad(T dy, T a, T b) {
  const T by_base = b == 0 ? 0 : b * pow(a, b - 1);
  const T by_exponent = a == 0 && b >= 0 ? 0 : pow(a, b) * log(a);
  return {dy * by_base, dy * by_exponent};
}

}  // namespace

OPS_FLOAT_BINARY("pow", pow);
OPS_GRADIENT("pow_grad", pow_grad);
