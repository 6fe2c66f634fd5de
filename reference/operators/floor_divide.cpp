// The floor of the exact quotient. A zero result takes its sign.

#include "reference/bound/quotient.hpp"
#include "reference/elementwise.hpp"

namespace opsweep::reference::floor_divide_op {
namespace {

template <class Real>
Term<Real> floor_of_quotient(const Point<Real>& p) {
  const auto [a, b, dy] = p.given;
  Term<Real> term = p.exactly(a / b);
  if (std::isnan(a) || std::isnan(b) || (b == 0 && !std::isinf(a))) return term;
  if (std::isinf(a)) {
    term.also = not_a_number;  // NumPy's answer
    return term;
  }
  if (std::isinf(b)) {
    if (a == 0 || (a < 0) == (b < 0)) return term;
    term.value = -1;
    term.also = -0.0;
    return term;
  }
  const Quotient<Real> q(Step::floor, a, b, p.format, p.accuracy);
  term.value = q.integer;
  term.neighbour = q.neighbour;
  term.subnormal_inside = q.subnormal_inside;
  if (q.slack(p.format) == 1) {
    term.atol = 1;
  } else if (!q.in_exact_range) {
    term.ulps = 2;
  }
  return term;
}

const Registration floor_divide = define(Binary{
    .name = "floor_divide",
    .description = {"floor(a / b)", "Exact within the exact range; past it, off by one or by 2 ULP",
                    "A zero takes the quotient's sign"},
    .families = quotient_families(),
    .y = [](const auto& p) { return floor_of_quotient(p); },
    .integer = [](WideInt a, WideInt b) -> std::optional<WideInt> {
      if (b == 0) return std::nullopt;
      return floor_quotient(a, b);
    },
    .step = Step::floor,
});

}  // namespace
}  // namespace opsweep::reference::floor_divide_op
