// What a sum of products may lose on tensor cores, beyond what sum_rule.hpp allows any sum.
//
// A tensor core adds a block of b products to the running sum at once. It truncates each to f
// fraction bits below the largest exponent e among them, adds them exactly, and then truncates to
// f32 or rounds to f16. (b, f) is (8, 24) on sm_80 and sm_89 and (16, 25) on sm_90; tf32 has half
// the products. The term that sets e loses nothing, so the alignment costs a block less than
//   b 2^(e - f) <= 8 * 2^-24 * 2^e.
#pragma once

#include "reference/bound/arithmetic.hpp"

namespace opsweep::reference {

constexpr double alignment_grid = 0x1p-24;             // of 2^e
constexpr double alignment_loss = 8 * alignment_grid;  // likewise

// The least normal number of the format in which tensor cores would take the kernel's operands. It
// is 0 if the operands or the accumulator are too wide for the rule above.
inline double least_normal_factor(const Arithmetic& arith) {
  const auto& multiplier = arith.accuracy.multiplier;
  const int precision = multiplier ? multiplier->precision : arith.dtype.precision;
  if (!arith.dtype.is_float() || precision > format_of(DType::f16).precision ||
      needs_binary128(arith.accumulator))
    return 0;
  return (multiplier ? format_of(multiplier->range) : arith.dtype).min_normal();
}

// Whether a sum of products may be truncated. In f16 tensor cores round, and a kernel in f32 or f64
// uses them only if it declares a multiplier.
inline bool may_truncate(const Arithmetic& arith, const Format& accumulator) {
  return accumulator.dtype == DType::f32 &&
         (arith.accuracy.multiplier || least_normal_factor(arith) != 0);
}

// A declared depth may count one mma instruction, of up to 16 products, as one addition. This is
// how many additions of 2 u it is worth.
//
// With normal factors 2^e <= S, and the instruction is at most two blocks. Each costs 8 * 2^-24 S
// to align, and 2 u S to truncate or u S to round. In f32 that is 20 u S, or 10 additions, and it
// is nearly reached: the products just below 2^(e - 24) are lost whole. With no declared depth, a
// block of m nonzero products costs at most the 2 m u S that the rule already allows them.
inline double additions_per_instruction(const Arithmetic& arith, const Format& accumulator) {
  if (least_normal_factor(arith) == 0) return 1;
  const double u = accumulator.roundoff();
  const double last_step = is_storage_only(accumulator) ? u : 2 * u;
  return 2 * (alignment_loss + last_step) / (2 * u);
}

// A subnormal factor has the least normal exponent, so its product may set an e far above its own
// magnitude: in f16, 2^10 times above. Let L be the sum of such products, each with the least
// normal number in place of its subnormal factor. Then those blocks' 2^e add up to at most L, and
// they lose 8 * 2^-24 L. They lose nothing if every term is a multiple of a `unit` of 2^-24 L or
// more, or if there is only one term. Two subnormal factors set an e too low to cut anything.
inline double subnormal_loss(double lifted, double unit, double terms) {
  return terms > 1 && lifted * alignment_grid > unit ? lifted * alignment_loss : 0;
}

}  // namespace opsweep::reference
