// The quick way through a judgement. Most elements of most cases plainly pass, and vector code can
// see that. Anything else goes the exact way, so the quick one never makes a finding.
#pragma once

#include <cstdint>
#include <functional>

#include "core/format.hpp"

namespace opsweep {

// Whether this processor can run the vector code: AVX2 with FMA, or any aarch64.
bool has_simd();

// Whether the SIMD code can also handle this dtype. It has conversions for these three alone, so
// any other takes the scalar path.
inline bool has_simd_path(const Format& format) {
  const DType dtype = format.dtype;
  return (dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16) && has_simd();
}

// Tests hold the one to the other.
enum class CodePath { fast, scalar };

// A buffer that vector code reads or writes has room for so many more elements than it holds.
constexpr std::int64_t simd_padding = 16;

// Some of a tensor's elements, evenly spaced.
struct StridedRange {
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::int64_t step = 1;

  std::int64_t operator[](std::int64_t i) const { return first + i * step; }
};

// As Expected, with a bound that is no wider. Where it is 0 or absent, only the correctly rounded
// result plainly passes, whatever tolerance was asked for.
struct Estimates {
  StridedRange where;
  const double* exact = nullptr;
  const double* atol = nullptr;  // infinite for an element that is not judged
  const double* ulps = nullptr;  // or else
  double common_ulps = 0;
  bool any_zero_sign = false;
};

// Whether every one of them plainly passes. Only then has it counted them.
using Precheck = std::function<bool(const Estimates&)>;

class Array;

namespace simd {

// Copies these elements of an array that is vectorised.
void widen(const Array& array, const StridedRange& where, double* to);
void widen(const Array& array, const StridedRange& where, float* to);

}  // namespace simd

}  // namespace opsweep
