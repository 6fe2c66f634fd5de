// Adds up terms exactly, and gathers what SumRule needs to bound a kernel's sum of them.
#pragma once

#include "reference/bound/error_bounded.hpp"
#include "reference/bound/sum_rule.hpp"

namespace opsweep::reference {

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

  // As if each term had been added this many times.
  void repeat(std::int64_t times) {
    const auto factor = static_cast<double>(times);
    value = value * Real(factor);
    magnitudes *= factor;
    errors *= factor;
    lifted *= factor;
    terms *= times;
    nonzero *= times;
  }

  ErrorBounded<Real> result() const {
    const SumRule rule(*arith, arith->depth(terms), addition);
    const bool is_probe = !unbounded && errors == 0 && rule.is_exact(magnitudes, unit);
    ErrorBounded<Real> sum = is_probe ? ErrorBounded<Real>{value, 0, arith} : bounded_by(rule);
    sum.error += subnormal_loss(lifted, errors == 0 ? unit : 0, static_cast<double>(nonzero));
    return sum;
  }

  // Without the exact probe, for a sum that correct kernels do more to than reorder.
  ErrorBounded<Real> never_exact(double depth) const {
    return bounded_by(SumRule(*arith, depth, addition));
  }

  const Arithmetic* arith;
  Real value = 0;
  double magnitudes = 0;   // S
  double errors = 0;       // E
  double lifted = 0;       // L of tensor_core.hpp
  double unit = infinity;  // a power of two that divides every term
  Addition addition = Addition::rounded;
  std::int64_t terms = 0;
  std::int64_t nonzero = 0;  // n
  bool unbounded = false;

 private:
  ErrorBounded<Real> bounded_by(const SumRule& rule) const {
    const auto n = static_cast<double>(nonzero);
    return {value, unbounded ? infinity : rule.bound(magnitudes, errors, n), arith};
  }
};

}  // namespace opsweep::reference
