// Comparisons. Maximum and minimum propagate NaN, and may give either zero for +0 and -0.

#include "reference/elementwise.hpp"

namespace opsweep::reference::compare_op {
namespace {

template <class Real>
Term<Real> choose(const Point<Real>& p, bool take_a) {
  if (std::isnan(p.given.a) || std::isnan(p.given.b)) return p.exactly(not_a_number);
  Term<Real> term = p.exactly(take_a ? p.a : p.b);
  term.any_zero_sign = p.given.a == p.given.b && std::signbit(p.given.a) != std::signbit(p.given.b);
  return term;
}

const Registration maximum = define(Binary{
    .name = "maximum",
    .description = {"the larger of a and b", "Exact",
                    "NaN propagates. For +0 and -0, either passes"},
    .families = comparison_families(),
    .y = [](const auto& p) { return choose(p, p.given.a > p.given.b); },
    .integer = [](WideInt a, WideInt b) { return std::optional(std::max(a, b)); },
});

const Registration minimum = define(Binary{
    .name = "minimum",
    .description = {"the smaller of a and b", "Exact",
                    "NaN propagates. For +0 and -0, either passes"},
    .families = comparison_families(),
    .y = [](const auto& p) { return choose(p, p.given.a < p.given.b); },
    .integer = [](WideInt a, WideInt b) { return std::optional(std::min(a, b)); },
});

const Registration not_equal = define(Binary{
    .name = "not_equal",
    .description = {"1 where a differs from b or either is NaN, else 0", "Exact"},
    .families = comparison_families(),
    .y = [](const auto& p) { return p.exactly(p.given.a == p.given.b ? 0 : 1); },
    .integer = [](WideInt a, WideInt b) { return std::optional<WideInt>(a == b ? 0 : 1); },
});

}  // namespace
}  // namespace opsweep::reference::compare_op
