// A sum in any order, and the exact probes.
#pragma once

#include "reference/bound/error_bounded.hpp"

namespace opsweep::reference {

// The largest power of two that divides x; infinity for 0.
inline double unit_of(double x) {
  if (x == 0) return infinity;
  const int zeros = std::countr_zero(std::bit_cast<Bits>(x) | Bits{1} << 52);
  return two_to(std::max(exponent_of(x), -1022) - 52 + zeros);
}

// Adding n numbers in chains of at most d additions is off by at most d * u * (the sum of their
// sizes), with the accumulator's u. d is n unless the kernel declares less, and adding a zero is
// exact. Exact terms that are multiples of one power of two, and whose sizes add up to less than
// 2^p of it, have exact partial sums in every order. Such a sum is a probe: it gets no allowance.
template <class Real>
struct Total {
  explicit Total(const Arithmetic& arithmetic) : in(&arithmetic) {}

  void add(const Bounded<Real>& term) {
    ++terms;
    lost = lost || term.is_lost();
    const double size = term.size();
    if (size == 0 && term.error == 0) return;
    ++nonzero;
    value = value + term.value;
    sizes += size;
    errors += term.error;
    if (term.error == 0) unit = std::min(unit, unit_of(size));
  }

  // As if each term came so many times.
  void repeat(std::int64_t times) {
    const auto factor = static_cast<double>(times);
    value = value * Real(factor);
    sizes *= factor;
    errors *= factor;
    terms *= times;
    nonzero *= times;
  }

  Bounded<Real> result() const {
    const bool probe = errors == 0 && sizes < two_to(in->sums.precision) * unit &&
                       unit >= in->underflow_of(in->sums);
    const Bounded<Real> sum = in_any_order(in->depth(terms));
    return probe && !lost && sizes <= in->sums.max() / 2 ? Bounded<Real>{value, 0, in} : sum;
  }

  // With no probe, for a sum that correct kernels rearrange further than its order.
  Bounded<Real> in_any_order(double depth) const {
    // A narrower accumulator rounds each term once more.
    const double chain = std::min(depth, static_cast<double>(nonzero)) +
                         (in->sums.precision < in->dtype.precision ? 1 : 0);
    const double relative = chain * roundings * in->sums.roundoff();
    // An allowance as large as the terms would pass anything.
    if (lost || relative >= 1 || sizes + errors > in->sums.max() / 2) return {value, infinity, in};
    const double underflow = 2 * static_cast<double>(nonzero) * in->underflow_of(in->sums);
    return {value, errors + relative * (sizes + errors) + underflow, in};
  }

  const Arithmetic* in;
  Real value = 0;
  double sizes = 0;
  double errors = 0;       // that the terms brought with them
  double unit = infinity;  // divides every term
  double roundings = 1;    // in one addition; 2 where it may truncate
  std::int64_t terms = 0;
  std::int64_t nonzero = 0;
  bool lost = false;
};

}  // namespace opsweep::reference
