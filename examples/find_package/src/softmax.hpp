// Softmax over each row of a matrix, on the GPU and on the host.
#pragma once

#include <cstdint>

struct CUstream_st;

void softmax(const float* x, float* y, std::int64_t rows, std::int64_t columns,
             CUstream_st* stream);
void softmax_host(const float* x, float* y, std::int64_t rows, std::int64_t columns);
