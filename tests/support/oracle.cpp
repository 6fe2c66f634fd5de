#include "tests/support/oracle.hpp"

#include <map>
#include <stdexcept>

namespace opsweep::test {
namespace {

constexpr int exact_bits = 2300;
constexpr int transcendental_bits = 200;

template <int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t)>
Big apply(const Big& a, const Big& b, mpfr_rnd_t rounding = MPFR_RNDN) {
  Big result;
  function(result.get(), a.get(), b.get(), rounding);
  return result;
}

Big operator-(const Big& a, const Big& b) { return apply<mpfr_sub>(a, b); }
Big operator*(const Big& a, const Big& b) { return apply<mpfr_mul>(a, b); }
Big operator/(const Big& a, const Big& b) { return apply<mpfr_div>(a, b); }

Big whole(Big x, mpfr_rnd_t rounding) {
  mpfr_rint(x.get(), x.get(), rounding);
  return x;
}

// Both roundings go the same way, so the second cannot undo the first.
Big quotient(const Big& a, const Big& b, mpfr_rnd_t rounding) {
  return whole(apply<mpfr_div>(a, b, rounding), rounding);
}

Big power(const Big& a, const Big& b) {
  Big result;
  mpfr_set_prec(result.get(), transcendental_bits);
  mpfr_pow(result.get(), a.get(), b.get(), MPFR_RNDN);
  return result;
}

Big logarithm(const Big& a) {
  Big result;
  mpfr_set_prec(result.get(), transcendental_bits);
  mpfr_log(result.get(), a.get(), MPFR_RNDN);
  return result;
}

bool is_zero(const Big& x) { return mpfr_zero_p(x.get()) != 0; }

// An operator's result, or a gradient's derivative by a and by b.
using Formula = Big (*)(const Big&, const Big&);
#define OF(expression) \
  []([[maybe_unused]] const Big& a, [[maybe_unused]] const Big& b) -> Big { return expression; }

const std::map<std::string, std::pair<Formula, Formula>> formulas{
    {"add", {OF(a + b), nullptr}},
    {"sub", {OF(a - b), nullptr}},
    {"mul", {OF(a * b), nullptr}},
    {"div", {OF(a / b), nullptr}},
    {"pow", {OF(power(a, b)), nullptr}},
    {"maximum", {OF(apply<mpfr_max>(a, b)), nullptr}},
    {"minimum", {OF(apply<mpfr_min>(a, b)), nullptr}},
    {"not_equal", {OF(Big(is_zero(a - b) ? 0 : 1)), nullptr}},
    {"mod", {OF(a - b * quotient(a, b, MPFR_RNDD)), nullptr}},
    {"fmod", {OF(a - b * quotient(a, b, MPFR_RNDZ)), nullptr}},
    {"floor_divide", {OF(quotient(a, b, MPFR_RNDD)), nullptr}},
    {"floor", {OF(whole(a, MPFR_RNDD)), nullptr}},
    {"ceil", {OF(whole(a, MPFR_RNDU)), nullptr}},
    {"trunc", {OF(whole(a, MPFR_RNDZ)), nullptr}},
    {"round", {OF(whole(a, MPFR_RNDN)), nullptr}},
    {"add_grad", {OF(Big(1)), OF(Big(1))}},
    {"sub_grad", {OF(Big(1)), OF(Big(-1))}},
    {"mul_grad", {OF(b), OF(a)}},
    {"div_grad", {OF(Big(1) / b), OF(Big(-1) * a / b / b)}},
    {"mod_grad", {OF(Big(1)), OF(Big(-1) * quotient(a, b, MPFR_RNDD))}},
    {"fmod_grad", {OF(Big(1)), OF(Big(-1) * quotient(a, b, MPFR_RNDZ))}},
    {"pow_grad",
     {OF(is_zero(b) ? b : b * power(a, b - Big(1))),
      OF(is_zero(a) ? a : power(a, b) * logarithm(a))}}};

}  // namespace

Big::Big(double value) {
  mpfr_init2(value_, exact_bits);
  mpfr_set_d(value_, value, MPFR_RNDN);
}

Big::Big(const Big& other) : Big() { *this = other; }

Big& Big::operator=(const Big& other) {
  if (this != &other) mpfr_set(value_, other.value_, MPFR_RNDN);
  return *this;
}

Big operator+(const Big& a, const Big& b) { return apply<mpfr_add>(a, b); }

double Big::rounded(const Format& format) const {
  if (mpfr_regular_p(value_) == 0) return mpfr_get_d(value_, MPFR_RNDN);
  const long unit =
      std::max<long>(mpfr_get_exp(value_) - 1, 1 - format.max_exponent) - format.precision + 1;
  Big count(*this);
  mpfr_mul_2si(count.value_, count.value_, -unit, MPFR_RNDN);
  count = whole(count, MPFR_RNDN);
  mpfr_mul_2si(count.value_, count.value_, unit, MPFR_RNDN);
  const double result = mpfr_get_d(count.value_, MPFR_RNDN);
  return std::abs(result) >= std::ldexp(1.0L, format.max_exponent + 1) ? result * infinity : result;
}

double Big::excess_over(double value, double unit) const {
  return mpfr_get_d(((*this - Big(value)) / Big(unit)).get(), MPFR_RNDN);
}

Big oracle(const std::string& op, int output, double a, double b, double dy) {
  const auto [first, second] = formulas.at(op);
  const Big result = (output == 0 ? first : second)(Big(a), Big(b));
  return second == nullptr ? result : Big(dy) * result;
}

Bits whole_oracle(const std::string& op, std::int64_t a, std::int64_t b) {
  Big left;
  Big right;
  mpfr_set_si(left.get(), a, MPFR_RNDN);
  mpfr_set_si(right.get(), b, MPFR_RNDN);
  const Big result = formulas.at(op).first(left, right);
  return mpfr_get_ui(formulas.at("mod").first(result, Big(0x1p64)).get(), MPFR_RNDN);
}

}  // namespace opsweep::test
