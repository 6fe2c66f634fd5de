#include "reference/bound/real.hpp"

#include <mpfr.h>

#include <new>

namespace opsweep::reference {

struct BigFloat::Number {
  static constexpr int bits = 256;
  mpfr_t value;
  mp_limb_t limbs[bits / GMP_NUMB_BITS];

  Number() { mpfr_custom_init_set(value, MPFR_ZERO_KIND, 0, bits, limbs); }
};

BigFloat::Number& BigFloat::number() { return *std::launder(reinterpret_cast<Number*>(storage_)); }
const BigFloat::Number& BigFloat::number() const { return const_cast<BigFloat*>(this)->number(); }

BigFloat::BigFloat(double value) {
  static_assert(sizeof(Number) <= sizeof storage_);
  mpfr_set_d((new (storage_) Number)->value, value, MPFR_RNDN);
}

BigFloat::BigFloat(const BigFloat& other) : BigFloat() { *this = other; }

BigFloat& BigFloat::operator=(const BigFloat& other) {
  if (this != &other) mpfr_set(number().value, other.number().value, MPFR_RNDN);
  return *this;
}

BigFloat::operator double() const { return mpfr_get_d(number().value, MPFR_RNDN); }
BigFloat::operator long double() const { return mpfr_get_ld(number().value, MPFR_RNDN); }

BigFloat BigFloat::operator-() const { return *this * -1; }

bool operator==(const BigFloat& a, const BigFloat& b) {
  return mpfr_equal_p(a.number().value, b.number().value) != 0;
}

#define OPSWEEP_BY_MPFR(name, function)                                             \
  BigFloat name(const BigFloat& a, const BigFloat& b) {                             \
    BigFloat result;                                                                \
    function(result.number().value, a.number().value, b.number().value, MPFR_RNDN); \
    return result;                                                                  \
  }
OPSWEEP_BY_MPFR(operator+, mpfr_add)
OPSWEEP_BY_MPFR(operator-, mpfr_sub)
OPSWEEP_BY_MPFR(operator*, mpfr_mul)
OPSWEEP_BY_MPFR(operator/, mpfr_div)
OPSWEEP_BY_MPFR(power, mpfr_pow)

#define OPSWEEP_DEFINE(name)                                         \
  BigFloat name(const BigFloat& a) {                                 \
    BigFloat result;                                                 \
    mpfr_##name(result.number().value, a.number().value, MPFR_RNDN); \
    return result;                                                   \
  }
OPSWEEP_FUNCTIONS(OPSWEEP_DEFINE)

}  // namespace opsweep::reference
