#include "reference/bound/quotient.hpp"

#include <fmt/core.h>
#include <mpfr.h>

namespace opsweep::reference {
namespace {

// mantissa * 2^exponent, with an odd mantissa.
struct Scaled {
  explicit Scaled(double x) {
    mantissa = std::bit_cast<Bits>(x) & ((Bits{1} << 52) - 1);
    if (exponent_of(x) > -1023) mantissa |= Bits{1} << 52;
    const int zeros = std::countr_zero(mantissa);
    mantissa >>= zeros;
    exponent = std::max(exponent_of(x), -1022) - 52 + zeros;
  }
  Bits mantissa;
  int exponent;
};

// The fewest digits that show a / b on the right side of its nearest integer, and one more.
std::string quotient_digits(double a, double b) {
  mpfr_t quotient;
  mpfr_t shown;
  mpfr_inits2(256, quotient, shown, nullptr);
  mpfr_set_d(quotient, a, MPFR_RNDN);
  mpfr_div_d(quotient, quotient, b, MPFR_RNDN);
  char text[96];
  for (int digits = 9; digits < 60; ++digits) {
    mpfr_snprintf(text, sizeof text, "%.*Rg", digits, quotient);
    mpfr_set_str(shown, text, 10, MPFR_RNDN);
    mpfr_snprintf(text, sizeof text, "%.*Rg", digits + 1, quotient);
    if (mpfr_integer_p(shown) == mpfr_integer_p(quotient) || std::abs(a / b) > 0x1p64) break;
  }
  mpfr_clears(quotient, shown, nullptr);
  return text;
}

const char* name_of(Step step) { return step == Step::floor ? "floor" : "trunc"; }

}  // namespace

double exact_remainder(double a, double b) {
  if (std::abs(a) < std::abs(b)) return a;
  const Scaled dividend(a);
  const Scaled divisor(b);
  Bits rest = 0;
  if (dividend.exponent <= divisor.exponent) {
    // No larger than the dividend's mantissa, since |b| <= |a|.
    rest = dividend.mantissa % (divisor.mantissa << (divisor.exponent - dividend.exponent));
  } else {
    // Long division, with as many bits at a time as a machine word has room for.
    __extension__ using Wide = unsigned __int128;
    rest = dividend.mantissa % divisor.mantissa;
    const bool narrow = divisor.mantissa < Bits{1} << 24;
    for (int left = dividend.exponent - divisor.exponent; left > 0 && rest != 0;) {
      const int shift = std::min(left, narrow ? 40 : 64);
      rest = narrow ? (rest << shift) % divisor.mantissa
                    : static_cast<Bits>((Wide{rest} << shift) % divisor.mantissa);
      left -= shift;
    }
  }
  const double unit = two_to(std::min(dividend.exponent, divisor.exponent));
  return std::copysign(static_cast<double>(rest) * unit, a);
}

std::string explain_quotient(Step step, double a, double b, const Format& format,
                             const Accuracy& accuracy) {
  if (!std::isfinite(a) || !std::isfinite(b) || b == 0) return {};
  const Quotient<BigFloat> q(step, a, b, format, accuracy);
  std::string quotient = "a / b = " + quotient_digits(a, b);
  if (!q.in_exact_range) return quotient;
  return fmt::format("{}, so {}(a / b) is {}", quotient, name_of(step),
                     static_cast<double>(q.integer)) +
         (q.neighbour ? fmt::format("; its neighbour is {}", static_cast<double>(*q.neighbour))
                      : "");
}

std::string explain_quotient(Step step, std::int64_t a, std::int64_t b) {
  if (b == 0) return {};
  const WideInt integer = step == Step::floor ? floor_quotient(a, b) : WideInt{a} / b;
  return fmt::format("{}(a / b) is {}, with remainder {}", name_of(step), integer, a - integer * b);
}

}  // namespace opsweep::reference
