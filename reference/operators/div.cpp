// Division and its gradient.

#include "reference/bound/fast_math.hpp"
#include "reference/elementwise.hpp"

namespace opsweep::reference::div_op {
namespace {

// dy / b, or dy * (1 / b): two roundings.
template <class Real>
Term<Real> by_dividend(const Point<Real>& p) {
  if (p.given.b == 0 || !p.fit({1 / approx(p.b)})) return p.not_judged();
  return p.within(2, p.dy / p.b);
}

// -dy a / b^2 has three roundings in any order. With r = 1 / b, dy a r r has three too, and r's own
// counts twice: 5 in all. Every partial result of those orders must fit the dtype.
template <class Real>
Term<Real> by_divisor(const Point<Real>& p) {
  if (p.given.b == 0) return p.not_judged();
  const auto a = approx(p.a);
  const auto r = 1 / approx(p.b);
  const auto dy = std::isnan(p.given.dy) ? 0 : approx(p.dy);
  if (!p.fit({1 / (r * r), r * r, a * r, a * r * r, dy * a, dy * r, dy * a * r, dy * r * r})) {
    return p.not_judged();
  }
  return p.within(5, -p.dy * p.a / (p.b * p.b));
}

// It is correctly rounded in f32 and f64. CUDA's 16-bit division rounds a float quotient that is
// good to 2 ULP.
const Registration division = define(Binary{
    .name = "div",
    .description =
        {"a / b",
         "Correctly rounded. A 16-bit result may be the rounding of a float that is good to 2 ULP"},
    .families = arithmetic_families(),
    .y =
        [](const auto& p) {
          const bool fast = p.accuracy.fast_math;
          if (fast && std::abs(p.given.b) > fast_math::largest_divisor && std::isfinite(p.given.b))
            return p.not_judged();
          const bool approximate = fast || is_storage_only(p.format);
          return p.within(approximate ? p.library_ulps(fast_math::division_ulps, 0) : 0, p.a / p.b);
        },
    .simd_rule = simd::Elementwise::div,
});

const Registration div_grad = define(BinaryGradient{
    .name = "div_grad",
    .description = {"da = dy / b, db = -dy * a / b^2",
                    "2 ULP for a term of da, and 5 for one of db",
                    "Not judged where 1 / b, b^2 or a partial product would overflow or underflow"},
    .families = division_families(),
    .da = [](const auto& p) { return by_dividend(p); },
    .db = [](const auto& p) { return by_divisor(p); },
    .forward_is_nan = [](double a, double b) { return a == 0 && b == 0; },
});

}  // namespace
}  // namespace opsweep::reference::div_op
