// The functions of cuda_fp16.h and cuda_bf16.h, as math.cu launches them.
#pragma once

#include <cstdint>

// CUDA's name, and the same function of a double.
// clang-format off
#define HALF_FUNCTIONS(X) \
  X(hexp, std::exp(a)) \
  X(hexp2, std::exp2(a)) \
  X(hexp10, std::pow(10, a)) \
  X(hlog, std::log(a)) \
  X(hlog2, std::log2(a)) \
  X(hlog10, std::log10(a)) \
  X(hsin, std::sin(a)) \
  X(hcos, std::cos(a)) \
  X(hrcp, 1 / a) \
  X(hsqrt, std::sqrt(a)) \
  X(hrsqrt, 1 / std::sqrt(a)) \
  X(tanh_of_half, std::tanh(a))
// clang-format on

constexpr int half_patterns = 1 << 16;

// `function` is a position in that list. The result for the input with the bits i is y[i].
extern "C" [[gnu::visibility("default")]] void apply_to_every_half(bool brain, int function,
                                                                   uint16_t* y);
