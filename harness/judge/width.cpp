#include "harness/judge/width.hpp"

namespace opsweep {
namespace {

double root_mean_square(const Array& array) {
  const Format& format = array.format();
  long double squares = 0;
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (!format.is_finite(array[i])) continue;
    const long double x = format.to_double(array[i]);
    squares += x * x;
    ++count;
  }
  return count == 0 ? 0 : static_cast<double>(std::sqrt(squares / count));
}

}  // namespace

WidthCheck::WidthCheck(const Array& got, const Accuracy& accuracy)
    : got_(got),
      accuracy_(accuracy),
      underflow_(got.format().is_float() ? 0x1p24 * format_of(got.format().compute).min_normal()
                                         : 0) {}

bool WidthCheck::reaches_typical(double atol) {
  if (atol <= underflow_) return false;
  if (!typical_) typical_ = root_mean_square(got_);
  return atol >= *typical_;
}

bool WidthCheck::is_too_wide(const Expected& expected) {
  const Format& format = got_.format();
  if (!format.is_float() || !format.is_finite(expected.bits)) return false;
  const auto [rtol, atol] =
      accuracy_.tolerance.value_or(Tolerance{expected.ulps * format.roundoff(), expected.atol});
  const double magnitude = std::abs(format.to_double(expected.bits));
  if (rtol >= 1) return true;
  // Where zeros are right, they are rightly accepted.
  return atol + rtol * magnitude >= magnitude && reaches_typical(atol) &&
         (magnitude > 0 || typical_ > 0);
}

bool WidthCheck::may_be_too_wide(double derived_atol) {
  const double ulps = accuracy_.ulps.value_or(0);
  const auto [rtol, atol] =
      accuracy_.tolerance.value_or(Tolerance{ulps * got_.format().roundoff(), derived_atol});
  return rtol >= 0.5 || reaches_typical(atol);
}

}  // namespace opsweep
