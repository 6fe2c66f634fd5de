// A sum in any order, and the exact probes.
#pragma once

#include "reference/bound/error_bounded.hpp"

namespace opsweep::reference {

// The largest power of two that divides x; infinity for 0.
inline double lowest_set_bit(double x) {
  if (x == 0) return infinity;
  const int zeros = std::countr_zero(std::bit_cast<Bits>(x) | Bits{1} << 52);
  return two_to(std::max(exponent_of(x), -1022) - 52 + zeros);
}

// Adding n numbers in chains of at most d additions is off by at most d * u * (the sum of their
// sizes), with the accumulator's u. d is n unless the kernel declares less, and adding a zero is
// exact. Exact terms that are multiples of one power of two, and whose sizes add up to less than
// 2^p of it, have exact partial sums in every order. Such a sum is a probe: it gets no allowance.
template <class Real>
struct SumBound {
  explicit SumBound(const Arithmetic& arithmetic) : arith(&arithmetic) {}

  void add(const ErrorBounded<Real>& term) {
    ++terms;
    unbounded = unbounded || term.is_unbounded();
    const double magnitude = term.magnitude();
    if (magnitude == 0 && term.error == 0) return;
    ++nonzero;
    value = value + term.value;
    magnitudes += magnitude;
    errors += term.error;
    if (term.error == 0) unit = std::min(unit, lowest_set_bit(magnitude));
  }

  // As if each term came so many times.
  void repeat(std::int64_t times) {
    const auto factor = static_cast<double>(times);
    value = value * Real(factor);
    magnitudes *= factor;
    errors *= factor;
    terms *= times;
    nonzero *= times;
  }

  ErrorBounded<Real> result() const {
    const bool probe = errors == 0 && magnitudes < two_to(arith->accumulator.precision) * unit &&
                       unit >= arith->underflow_of(arith->accumulator);
    const ErrorBounded<Real> sum = in_any_order(arith->depth(terms));
    return probe && !unbounded && magnitudes <= arith->accumulator.max() / 2
               ? ErrorBounded<Real>{value, 0, arith}
               : sum;
  }

  // With no probe, for a sum that correct kernels rearrange further than its order.
  ErrorBounded<Real> in_any_order(double depth) const {
    // A narrower accumulator rounds each term once more.
    const double chain = std::min(depth, static_cast<double>(nonzero)) +
                         (arith->accumulator.precision < arith->dtype.precision ? 1 : 0);
    const double relative = chain * roundings * arith->accumulator.roundoff();
    // An allowance as large as the terms would pass anything.
    if (unbounded || relative >= 1 || magnitudes + errors > arith->accumulator.max() / 2)
      return {value, infinity, arith};
    const double underflow =
        2 * static_cast<double>(nonzero) * arith->underflow_of(arith->accumulator);
    return {value, errors + relative * (magnitudes + errors) + underflow, arith};
  }

  const Arithmetic* arith;
  Real value = 0;
  double magnitudes = 0;
  double errors = 0;       // that the terms brought with them
  double unit = infinity;  // divides every term
  double roundings = 1;    // in one addition; 2 where it may truncate
  std::int64_t terms = 0;
  std::int64_t nonzero = 0;
  bool unbounded = false;
};

}  // namespace opsweep::reference
