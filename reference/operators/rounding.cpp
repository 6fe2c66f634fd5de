// Rounding to an integer, by integer conversion. It is exact, and keeps x's sign on a zero.

#include "reference/elementwise.hpp"

namespace opsweep::reference::rounding_op {
namespace {

// `rounds_away` is given x, the integer part of |x| and the fraction that is left.
template <class Real>
Term<Real> round_to_integer(const Point<Real>& p,
                            bool (*rounds_away)(double, std::int64_t, double)) {
  const double x = p.given.a;
  if (!(std::abs(x) < 0x1p52)) return p.exactly(x);
  const auto integer = static_cast<std::int64_t>(std::abs(x));
  const double fraction = std::abs(x) - static_cast<double>(integer);
  const bool away = fraction != 0 && rounds_away(x, integer, fraction);
  return p.exactly(std::copysign(static_cast<double>(integer + (away ? 1 : 0)), x));
}

bool if_negative(double x, std::int64_t, double) { return x < 0; }
bool if_positive(double x, std::int64_t, double) { return x > 0; }
bool never(double, std::int64_t, double) { return false; }
bool if_nearer(double, std::int64_t integer, double fraction) {
  return fraction > 0.5 || (fraction == 0.5 && integer % 2 == 1);
}

template <bool (*RoundsAway)(double, std::int64_t, double)>
Registration rounding(const char* name, const char* meaning) {
  const Rule rule = [](const auto& p) { return round_to_integer(p, RoundsAway); };
  return define(
      Unary{name, {meaning, "Exact", "A zero keeps x's sign"}, rounding_families(), rule});
}

const Registration all[] = {rounding<if_negative>("floor", "x rounded down"),
                            rounding<if_positive>("ceil", "x rounded up"),
                            rounding<never>("trunc", "x rounded toward zero"),
                            rounding<if_nearer>("round", "x rounded, halves to even")};

}  // namespace
}  // namespace opsweep::reference::rounding_op
