#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

HOST_DEVICE inline void softmax_row(const float* x, float* y, std::int64_t columns) {
  // The planted fault: with a shift of 0, an input above 88 overflows.
  float shift = 0;
#if SUBTRACT_MAXIMUM
  shift = -INFINITY;
  for (std::int64_t i = 0; i < columns; ++i) shift = fmaxf(shift, x[i]);
#endif
  float sum = 0;
  for (std::int64_t i = 0; i < columns; ++i) sum += expf(x[i] - shift);
  for (std::int64_t i = 0; i < columns; ++i) y[i] = expf(x[i] - shift) / sum;
}
