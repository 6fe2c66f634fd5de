#pragma once

#include <cuda_runtime.h>

#include <cstdint>

void row_sum(const float* x, float* y, std::int64_t rows, std::int64_t columns,
             cudaStream_t stream);
