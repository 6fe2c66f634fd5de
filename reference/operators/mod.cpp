// Remainders. Both are exact, but for the one rounding of a mod whose operands differ in sign.

#include "reference/bound/quotient.hpp"
#include "reference/elementwise.hpp"

namespace opsweep::reference::mod_op {
namespace {

// A zero result takes b's sign in mod and a's in fmod.
template <class Real>
Term<Real> remainder_of(Step step, const Point<Real>& p) {
  const auto [a, b, dy] = p.given;
  if (!std::isfinite(a) || std::isnan(b) || b == 0) return p.exactly(not_a_number);
  const double zero = std::copysign(0.0, step == Step::floor ? b : a);
  if (std::isinf(b)) {
    if (a == 0) return p.exactly(zero);
    return p.exactly(step == Step::floor && (a < 0) != (b < 0) ? b : a);
  }
  const Quotient<Real> q(step, a, b, p.format, p.accuracy);
  Term<Real> term = p.exactly(q.remainder());
  if (term.value == Real(0)) term.value = zero;
  term.neighbour = q.neighbour_remainder();
  term.subnormal_inside = q.subnormal_inside;
  return term;
}

bool divides_by_zero(double /*a*/, double b) { return b == 0; }

const Registration floored = define(Binary{
    .name = "mod",
    .description = {"a - b * floor(a / b)", "Correctly rounded", "A zero takes b's sign"},
    .families = quotient_families(),
    .y = [](const auto& p) { return remainder_of(Step::floor, p); },
    .integer = [](WideInt a, WideInt b) -> std::optional<WideInt> {
      if (b == 0) return std::nullopt;
      return a - b * floor_quotient(a, b);
    },
    .step = Step::floor,
    .simd_rule = simd::Elementwise::mod,
});

const Registration truncated = define(Binary{
    .name = "fmod",
    .description = {"a - b * trunc(a / b)", "Exact", "A zero takes a's sign"},
    .families = quotient_families(),
    .y = [](const auto& p) { return remainder_of(Step::trunc, p); },
    .integer = [](WideInt a, WideInt b) -> std::optional<WideInt> {
      if (b == 0) return std::nullopt;
      return a - b * (a / b);
    },
    .step = Step::trunc,
    .simd_rule = simd::Elementwise::fmod,
});

const Registration mod_grad = define(BinaryGradient{
    .name = "mod_grad",
    .description = {"da = dy, db = -dy * floor(a / b)",
                    "Each term is correctly rounded within the exact range",
                    "Not judged where a / b would overflow or underflow"},
    .families = quotient_families(),
    .da = [](const auto& p) { return p.exactly(p.dy); },
    .db = [](const auto& p) { return remainder_gradient(Step::floor, p); },
    .forward_is_nan = divides_by_zero,
    .step = Step::floor,
});

const Registration fmod_grad = define(BinaryGradient{
    .name = "fmod_grad",
    .description = {"da = dy, db = -dy * trunc(a / b)",
                    "Each term is correctly rounded within the exact range",
                    "Not judged where a / b would overflow or underflow"},
    .families = quotient_families(),
    .da = [](const auto& p) { return p.exactly(p.dy); },
    .db = [](const auto& p) { return remainder_gradient(Step::trunc, p); },
    .forward_is_nan = divides_by_zero,
    .step = Step::trunc,
});

}  // namespace
}  // namespace opsweep::reference::mod_op
