// Adds up terms exactly, and gathers what SumRule needs to bound a kernel's sum of them.
#pragma once

#include "reference/bound/error_bounded.hpp"
#include "reference/bound/measured_sum.hpp"
#include "reference/bound/rounding_noise.hpp"

namespace opsweep::reference {

template <class Real>
struct SumBound {
  explicit SumBound(const Arithmetic& arithmetic)
      : arith(&arithmetic), keeps_terms(arithmetic.sums == SumModel::measured) {}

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
    if (keeps_terms) keep(static_cast<double>(term.value));
  }

  // Of a term that has been added: so much of its error comes from rounding this factor.
  void add_noise(const ErrorBounded<Real>& term, double factor, double error) {
    if (error == 0 || term.is_unbounded()) return;
    if (keeps_terms && noise.total == 0 && arith->may_measure(RoundingNoise::groups))
      noise.measure();
    noise.add(factor, std::copysign(error, static_cast<double>(term.value)));
  }

  // Adds a term that may be stored in the dtype first.
  void add_stored(const ErrorBounded<Real>& term) {
    const ErrorBounded<Real> stored = term.stored();
    add(stored);
    add_noise(stored, static_cast<double>(term.value), stored.error - term.error);
  }

  void keep(double term) {
    keeps_terms = kept.size() < most_kept && arith->may_measure(1);
    kept.push_back(term);
  }

  // As if each term had been added this many times.
  void repeat(std::int64_t times) {
    if (times == 1) return;
    const auto factor = static_cast<double>(times);
    noise = {};
    keeps_terms = false;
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

  ErrorBounded<Real> bounded_by(const SumRule& rule) const {
    if (unbounded) return {value, infinity, arith};
    const double carried = errors - (noise.total > 0 ? noise.total - noise.bound(arith->sums) : 0);
    const auto n = static_cast<double>(nonzero);
    return {value, rule.bound(magnitudes, std::max(carried, 0.0), n, additions(rule)), arith};
  }

  // The part of the result's error that differs from one sum to the next, and so averages out.
  double scatter() const {
    const double of_factors = noise.total > 0 ? noise.scatter(arith->sums) : 0;
    return is_storage_only(arith->accumulator) ? of_factors + scatter_of_additions() : of_factors;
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
  RoundingNoise noise;  // a part of E
  bool keeps_terms;     // so that `kept` has all that are not zero
  std::vector<double> kept;

 private:
  static constexpr std::size_t most_kept = 1 << 20;
  static constexpr std::int64_t few_terms = 8;  // whose worst case is as tight as any bound

  // A 16-bit accumulator's roundings average out as far as the terms' signs are mixed. Where the
  // sum is a third of S or more, none is taken to, since small terms are then lost on one side.
  // Terms of one magnitude all round by the same share, which is at most about sqrt(m) u / 2.
  double scatter_of_additions() const {
    if (unbounded || !(magnitudes > 0)) return 0;
    const SumRule rule(*arith, arith->depth(terms), addition);
    const double net = std::abs(static_cast<double>(value)), share = net / magnitudes;
    const auto n = static_cast<double>(nonzero);
    const double own = scalar::sum_error(rule, magnitudes, 0.0, n,
                                         scalar::ideal_additions(rule, net, magnitudes, n));
    const double common = own * (share + 6 * share * share) +
                          std::sqrt(std::min(rule.depth, n)) * rule.nearest_roundoff * net / 2;
    return std::max(own - common, 0.0);
  }

  double additions(const SumRule& rule) const {
    const auto n = static_cast<double>(nonzero);
    if (!std::isfinite(magnitudes)) return infinity;
    if (arith->sums == SumModel::ideal)
      return scalar::ideal_additions(rule, std::abs(static_cast<double>(value)), magnitudes, n);
    return keeps_terms && nonzero > few_terms ? measured_additions(rule, kept, magnitudes, n)
                                              : infinity;
  }
};

}  // namespace opsweep::reference
