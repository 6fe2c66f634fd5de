// What the activations' bounds share. Errors are counted in u, the roundoff of the type that a
// kernel computes in. A library function that is good to n ULP is off by at most (2n + 1) u.
#pragma once

#include "reference/elementwise.hpp"

namespace opsweep::reference {

constexpr double function_roundings = 5;  // of exp, erf and tanh

// How far a formula's result may be from the exact one.
struct ErrorBudget {
  double roundings = 0;     // relative to the result, in u
  double cancellation = 0;  // absolute, where the formula subtracts nearly equal numbers
};

// exp(-|x|) underflows, or exp(|x|) overflows, while its product with a power of x would not.
// That is allowed for always. `.ulps()` replaces the rest, the cancellation included.
template <class Real>
Term<Real> activation(const Point<Real>& p, const Real& value, ErrorBudget budget,
                      double scale = 1) {
  const double factor = 2 + std::min(std::abs(p.given.a), 1e3);
  Term<Real> term =
      p.within(budget.roundings * p.working().roundoff() / p.format.roundoff(), value);
  term.any_zero_sign = true;
  if (!std::isfinite(p.given.a) || std::isnan(scale)) return term;
  term.atol = factor * p.working().min_normal() * (1 + scale);
  if (!p.accuracy.ulps) term.atol += budget.cancellation * scale * (1 + 2 * p.format.roundoff());
  return term;
}

// dy times a slope with this budget.
template <class Real>
Term<Real> activation_gradient(const Point<Real>& p, const Real& slope, ErrorBudget budget) {
  if (std::abs(p.given.dy) > p.working().max() / 4) return p.not_judged();
  ++budget.roundings;
  return activation(p, p.dy * slope, budget, std::abs(p.given.dy));
}

// At -inf the usual formulas of x times a gate give NaN, and the limit is 0.
template <class Real>
Term<Real> gated_limit(const Point<Real>& p) {
  if (p.given.a != -infinity) return p.exactly(p.a);
  return {.value = 0, .also = not_a_number, .any_zero_sign = true};
}

// What a gradient loses by starting from a forward result that was stored in a 16-bit dtype.
template <class Real>
double storage_error(const Point<Real>& p, double y) {
  return is_storage_only(p.format) ? p.format.ulp(y) : 0;
}

// 1 / (1 + e^-x) and 1 less that, each without cancellation.
template <class Real>
struct Logistic {
  explicit Logistic(const Real& x) {
    const bool positive = approx(x) > 0;
    const Real small = exp(positive ? -x : x);
    const Real larger = Real(1) / (Real(1) + small);
    value = positive ? larger : small * larger;
    rest = positive ? small * larger : larger;
  }
  Real value, rest;
};

// `Kind` is Unary or UnaryGradient.
template <class Kind>
Registration define_activation(const char* name, Description description, Rule rule) {
  return define(Kind{name, std::move(description), exponential_families(), rule});
}

}  // namespace opsweep::reference
