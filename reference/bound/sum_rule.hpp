// The one rule for the error of a sum whose order is unknown.
//
// Let the n nonzero terms x_i come with errors e_i, and let S = sum |x_i| and E = sum e_i. Each
// addition rounds a partial sum, and no term passes through more than d additions, so
//   |computed - exact| <= E + (min(d, n) + c) r u (S + E) + n t.
//   u  The accumulator's unit roundoff.
//   d  n, unless the kernel declares a depth. Zero terms do not count: adding one is exact. n terms
//      take n - 1 additions, and the spare rounding covers that of a product which makes a term.
//   c  1 if the accumulator is narrower than the terms, which are then rounded to it first; else 0.
//   r  1, or 2 on tensor cores, which truncate as they add. tensor_core.hpp has what else they
//      cost: a larger d, and an allowance for subnormal factors.
//   t  The cost of underflow for each term: 2 tiny (see arithmetic.hpp), since an atomic may flush
//      both a subnormal term and a subnormal partial sum.
// This is the standard worst-case bound, to first order in u, and the outer limit.
//
// It has every partial sum as large as S, and every rounding fall the same way. Where the terms
// vary, neither happens, and the additions cost at most A + (1 + c) r u (S + E). With P a bound on
// the partial sums and m = min(d, n),
//   A = k sqrt(m) u P  where additions round to nearest, since their errors add as a random walk;
//   A = m r u P        where they may truncate, which is a bias and not noise.
// SumModel::ideal takes P and k from the totals alone, below. SumModel::measured finds them from
// the terms, in measured_sum.hpp.
#pragma once

#include "reference/bound/arithmetic.hpp"
#include "reference/bound/tensor_core.hpp"

namespace opsweep::reference {

// The largest power of two that divides x; infinity for 0.
inline double lowest_set_bit(double x) {
  if (x == 0) return infinity;
  const int zeros = std::countr_zero(std::bit_cast<Bits>(x) | Bits{1} << 52);
  return two_to(std::max(exponent_of(x), -1022) - 52 + zeros);
}

// r above.
enum class Addition { rounded = 1, truncated = 2 };

struct SumRule {
  SumRule(const Arithmetic& arith, const Format& terms, const Format& accumulator, double chain,
          Addition addition)
      : depth(addition == Addition::truncated
                  ? chain * additions_per_instruction(arith, accumulator)
                  : chain),
        conversions(accumulator.precision < terms.precision ? 1 : 0),
        roundoff(static_cast<int>(addition) * accumulator.roundoff()),
        underflow(2 * arith.underflow_of(accumulator)),
        truncates(addition == Addition::truncated && may_truncate(arith, accumulator)),
        nearest_roundoff(accumulator.roundoff()),
        exact_units(two_to(accumulator.precision)),
        least_unit(arith.underflow_of(accumulator)),
        largest(accumulator.max() / 2) {}

  // For terms of the kernel's dtype, in its accumulator.
  SumRule(const Arithmetic& arith, double chain, Addition addition = Addition::rounded)
      : SumRule(arith, arith.dtype, arith.accumulator, chain, addition) {}

  // An exact probe. If the terms have no error, are multiples of the power of two `unit`, and have
  // S < 2^p unit, then every partial sum in every order is a number of the accumulator.
  bool is_exact(double magnitudes, double unit) const {
    return magnitudes < exact_units * unit && unit >= least_unit && magnitudes <= largest;
  }

  // `additions` is A. Infinite where a partial sum may overflow, or where the bound reaches S and
  // so cannot fail.
  double bound(double magnitudes, double carried, double terms, double additions = infinity) const;

  double depth;        // d
  double conversions;  // c
  double roundoff;     // r u
  double underflow;    // t
  bool truncates;
  double nearest_roundoff;  // u
  double exact_units;       // 2^p
  double least_unit;        // a smaller one may underflow
  double largest;  // S + E. The factor of 2 below overflow covers the partial sums' rounding
};

namespace scalar {

inline double splat(double x) { return x; }
inline double minimum(double a, double b) { return std::min(a, b); }
inline double maximum(double a, double b) { return std::max(a, b); }
inline double root(double x) { return std::sqrt(x); }
#include "reference/bound/sum_rule.inc"

}  // namespace scalar

inline double SumRule::bound(double magnitudes, double carried, double terms,
                             double additions) const {
  const double most = magnitudes + carried;
  const bool cannot_fail =
      scalar::relative_sum_error(*this, terms) >= 1 && !(additions <= most / 2);
  if (cannot_fail || most > largest) return infinity;
  return scalar::sum_error(*this, magnitudes, carried, terms, additions);
}

}  // namespace opsweep::reference
