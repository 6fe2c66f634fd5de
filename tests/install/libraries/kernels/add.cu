#include <cstdint>

#if FROM_FOLDER && FROM_SOURCE && FROM_DEPENDENCY
static __device__ float one = 1;
#else
static __device__ float one = 2;
#endif

static __global__ void add_kernel(const float* a, const float* b, float* y, std::int64_t n) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a[i] + one * b[i];
}

#ifdef ADD
void ADD(const float* a, const float* b, float* y, std::int64_t n) {
  add_kernel<<<(n + 255) / 256, 256>>>(a, b, y, n);
}
#endif
