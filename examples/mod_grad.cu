// The gradient of mod, with the fault that MXNet's had (apache/mxnet issue 9844).
//
//   opsweep run --impl examples/mod_grad.cu            finds it
//   opsweep run --impl examples/mod_grad.cu -DFIXED    passes

#include <cstdint>

#include <opsweep/kernel.hpp>

namespace {

__device__ float floor_quotient(float a, float b) {
  // When a / b lies just below a whole number, the division rounds up to it.
  const float guess = floorf(a / b);
#ifdef FIXED
  // The fused remainder is exact, and has the wrong sign if that happened.
  const float rest = fmaf(-guess, b, a);
  if (rest != 0 && (rest < 0) != (b < 0)) return guess - 1;
#endif
  return guess;
}

__global__ void mod_grad_kernel(const float* dy, const float* a, const float* b, float* da,
                                float* db, std::int64_t n) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= n) return;
  da[i] = dy[i];
  db[i] = -dy[i] * floor_quotient(a[i], b[i]);
}

void mod_grad(opsweep::Call& call) {
  const std::int64_t n = call.input(0).size();
  if (n == 0) return;
  mod_grad_kernel<<<(n + 255) / 256, 256, 0, call.stream()>>>(
      call.input(0).data<float>(), call.input(1).data<float>(), call.input(2).data<float>(),
      call.output(0).data<float>(), call.output(1).data<float>(), n);
}

}  // namespace

OPSWEEP_KERNEL("my_mod_grad", "mod_grad", "f32", mod_grad);
