// The fast path of the judge. Most elements of most cases clearly pass, and a SIMD pre-check can
// see that. Any other element takes the scalar path, so every finding comes from there.
#pragma once

#include <cstdint>
#include <functional>

#include "core/format.hpp"

namespace opsweep {

// Whether this processor can run the SIMD code: AVX2 with FMA, or any aarch64.
bool has_simd();

// Whether the SIMD code can also handle this dtype. Any other takes the scalar path.
inline bool has_simd_path(const Format& format) { return format.has_simd && has_simd(); }

// Tests check that the two agree.
enum class CodePath { fast, scalar };

// A buffer that SIMD code reads or writes has room for so many more elements than it holds.
constexpr std::int64_t simd_padding = 16;

// Some of a tensor's elements, evenly spaced.
struct StridedRange {
  std::int64_t first = 0;
  std::int64_t length = 0;
  std::int64_t step = 1;

  std::int64_t operator[](std::int64_t i) const { return first + i * step; }
};

// Expected for a range of elements, with a bound that is never wider. Where the bound is 0 or
// absent, only the correctly rounded result passes the pre-check, whatever tolerance was declared.
struct Estimates {
  StridedRange where;
  const double* exact = nullptr;
  const double* atol = nullptr;  // infinite for an element that is not judged
  const double* ulps = nullptr;  // null where all have `common_ulps`
  double common_ulps = 0;
  bool any_zero_sign = false;
};

// Returns whether all of them clearly pass. Only then does it count them in the error summary.
using Precheck = std::function<bool(const Estimates&)>;

class Array;

namespace simd {

// Copies these elements of an array whose dtype has a SIMD path.
void widen(const Array& array, const StridedRange& where, double* to);
void widen(const Array& array, const StridedRange& where, float* to);

}  // namespace simd

}  // namespace opsweep
