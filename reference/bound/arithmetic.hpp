// The model of a kernel's floating-point arithmetic that every bound assumes. Each operation gives
//   fl(x) = x (1 + d) + e,  with |d| <= u and |e| <= tiny,
// where u = 2^-p is the unit roundoff of the working format and tiny is the cost of an underflow.
//
// One ULP of x is at most 2 u |x|. CUDA counts a function's error from the correctly rounded
// result, so "n ULP" is at most (2n + 1) u |x| from the exact one. The ULP figures that the bounds
// cite are those of the CUDA C++ Programming Guide, "Mathematical Functions".
#pragma once

#include "core/accuracy.hpp"

namespace opsweep::reference {

constexpr double ulps_to_roundings(double ulps) { return 2 * ulps + 1; }

// The floating format that a kernel computes in unless it declares another.
constexpr const Format& compute_format(const Format& format) {
  return format_of(format.is_float() ? format.compute : DType::f32);
}

// Whether a kernel only stores this format, and widens it to compute.
constexpr bool is_storage_only(const Format& format) {
  return compute_format(format).dtype != format.dtype;
}

// Whether a double has too few bits to spare for a reference in this format.
constexpr bool needs_binary128(const Format& format) {
  return format.precision > format_of(DType::f32).precision;
}

// Whether its subnormals are normal floats, which flushing in float leaves alone.
constexpr bool has_narrow_range(const Format& format) {
  return format.max_exponent < format_of(DType::f32).max_exponent;
}

struct Arithmetic {
  Arithmetic(const Format& stored, const Accuracy& declared)
      : dtype(stored),
        accuracy(declared),
        accumulator(declared.accumulator ? format_of(*declared.accumulator)
                                         : compute_format(stored)),
        working(accumulator.precision < compute_format(stored).precision ? accumulator
                                                                         : compute_format(stored)),
        u(working.roundoff()),
        tiny(underflow_of(working)),
        sums(declared.sums) {}

  // The same, but with no sum measured.
  Arithmetic unmeasured() const {
    Arithmetic copy = *this;
    if (sums == SumModel::measured) copy.sums = SumModel::ideal;
    return copy;
  }

  // Whether so many more terms may be kept and measured. That costs time and memory, so once a
  // reference has measured 2^23 terms, its other sums get the worst case.
  bool may_measure(std::int64_t terms) const {
    return sums == SumModel::measured && (measured_terms_ += terms) <= 1 << 23;
  }

  // What one underflow may cost. Any intermediate may flush to zero, as __expf's results do.
  double underflow_of(const Format& format) const {
    const bool gradual = has_narrow_range(format) && !accuracy.flushes_subnormals;
    return gradual ? format.ulp(0) : format.min_normal();
  }

  // The longest chain of additions in a sum of this many terms.
  double depth(std::int64_t terms) const {
    if (!accuracy.depth) return static_cast<double>(terms);
    if (terms != last_depth_.first) last_depth_ = {terms, accuracy.depth(terms)};
    return static_cast<double>(last_depth_.second);
  }

  // Whether storing an intermediate in a tensor rounds it.
  bool rounds_on_store() const { return dtype.precision < working.precision; }
  bool needs_quad() const { return needs_binary128(dtype) || needs_binary128(accumulator); }

  const Format& dtype;
  const Accuracy& accuracy;
  const Format& accumulator;  // of sums
  const Format& working;      // of all else; a narrow accumulator narrows this too
  double u;
  double tiny;
  SumModel sums;

 private:
  mutable std::int64_t measured_terms_ = 0;
  // A cache: every row asks for the same depth, and the kernel's function is behind a lock.
  mutable std::pair<std::int64_t, std::int64_t> last_depth_{-1, 0};
};

}  // namespace opsweep::reference
