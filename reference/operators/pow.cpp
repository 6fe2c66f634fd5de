// C's pow, and its gradient as PyTorch defines it at a = 0 and at b = 0.

#include "reference/bound/fast_math.hpp"
#include "reference/elementwise.hpp"

namespace opsweep::reference::pow_op {
namespace {

// CUDA documents 4 ULP for powf, 2 for pow, and 1 for logf and log.
template <class Real>
double power_ulps(const Point<Real>& p) {
  return p.library_ulps(4, 2);
}

// A power that left the range of the reference's own type has left the dtype's too.
template <class Real>
bool power_fits(const Point<Real>& p, const Real& value) {
  return (p.given.a == 0 || approx(value) != 0) && p.fit({approx(value)});
}

// dy * b * a^(b - 1), or dy * b * a^b / a: a power and up to three more roundings. Where b - 1
// rounds, by d, the power is off by a further factor of |a|^d, and for a < 0 may change its sign.
template <class Real>
Term<Real> by_base(const Point<Real>& p) {
  if (p.given.b == 0) return std::isnan(p.given.dy) ? p.not_judged() : p.exactly(0);
  const Real lowered = p.b - Real(1);
  // Through a^b, since Real may round b - 1 too.
  const Real full = power(p.a, p.b);
  const Real slope = p.given.a == 0 ? power(p.a, lowered) : full / p.a;
  const auto b = approx(p.b);
  const auto dy = std::isnan(p.given.dy) ? 0 : approx(p.dy);
  if (!power_fits(p, full) || !power_fits(p, slope) ||
      !p.fit({b * approx(slope), b * approx(full), dy * b, dy * approx(slope), dy * approx(full),
              dy * b * approx(full)})) {
    return p.not_judged();
  }
  Term<Real> term = p.within(ulps_to_roundings(power_ulps(p)) + 3, p.dy * p.b * slope);

  const double rounded = p.format.round(static_cast<double>(lowered));
  const double shift = std::abs(static_cast<double>(Real(rounded) - p.b + Real(1)));
  if (shift == 0 || p.given.a == 0 || std::isnan(p.given.dy)) return term;
  const double factor = std::expm1(shift * std::abs(std::log(std::abs(p.given.a))));
  if (p.given.a < 0 || factor > 0.25) return p.not_judged();
  term.atol = factor * (1 + 2 * term.ulps * p.format.roundoff()) *
              std::abs(static_cast<double>(term.value));
  return term;
}

// dy * a^b * log(a): a power, a logarithm and two products. It is NaN for a < 0.
template <class Real>
Term<Real> by_exponent(const Point<Real>& p) {
  // Where the gradient is masked to 0, a NaN in dy may be masked with it or not.
  if (p.given.a == 0)
    return p.given.b < 0 || std::isnan(p.given.dy) ? p.not_judged() : p.exactly(0);
  if (p.given.a < 0) return p.exactly(not_a_number);
  const Real full = power(p.a, p.b);
  const Real logarithm = log(p.a);
  const auto dy = std::isnan(p.given.dy) ? 0 : approx(p.dy);
  if (!power_fits(p, full) ||
      !p.fit({approx(full) * approx(logarithm), dy * approx(full), dy * approx(logarithm)})) {
    return p.not_judged();
  }
  return p.within(ulps_to_roundings(power_ulps(p)) + ulps_to_roundings(1) + 2,
                  p.dy * full * logarithm);
}

// By way of a logarithm, a power is right only for a positive base and finite operands.
template <class Real>
Term<Real> raised(const Point<Real>& p) {
  const double b = p.given.b;
  if (p.accuracy.fast_math && !(p.given.a > 0 && std::isfinite(p.given.a) && std::isfinite(b)))
    return p.not_judged();
  return p.with_fast_math(p.within(power_ulps(p), power(p.a, p.b)),
                          [b](double a, double y) { return fast_math::pow_error(a, b, y); });
}

const Registration exponentiation = define(Binary{
    .name = "pow",
    .description = {"a^b", "CUDA's: 4 ULP in float and 2 in double", "The special values are C's"},
    .families = power_families(),
    .y = [](const auto& p) { return raised(p); },
});

const Registration pow_grad = define(BinaryGradient{
    .name = "pow_grad",
    .description =
        {"da = dy * b * a^(b - 1), db = dy * a^b * log(a)",
         "A term of da has 12 ULP in f32, 8 in f64 and about 4 in 16 bits, plus the effect of "
         "rounding b - 1. One of db has 2 more",
         "As PyTorch: da is 0 where b is 0, db is 0 where a is 0 and b >= 0, and db is NaN where a "
         "< 0. Not judged where such a 0 meets a NaN in dy, where a partial product would overflow "
         "or underflow, or where rounding b - 1 moves da by over a quarter or may change its sign"},
    .families = power_families(),
    .da = [](const auto& p) { return by_base(p); },
    .db = [](const auto& p) { return by_exponent(p); },
    .forward_is_nan = [](double a, double b) { return a < 0 && b != std::trunc(b); },
});

}  // namespace
}  // namespace opsweep::reference::pow_op
