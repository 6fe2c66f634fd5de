#include "reference/bound/real.hpp"

#include <mpfr.h>

#include <new>

namespace opsweep::reference {

struct Precise::Number {
  static constexpr int bits = 256;
  mpfr_t value;
  mp_limb_t limbs[bits / GMP_NUMB_BITS];

  Number() { mpfr_custom_init_set(value, MPFR_ZERO_KIND, 0, bits, limbs); }
};

Precise::Number& Precise::number() { return *std::launder(reinterpret_cast<Number*>(storage_)); }
const Precise::Number& Precise::number() const { return const_cast<Precise*>(this)->number(); }

Precise::Precise(double value) {
  static_assert(sizeof(Number) <= sizeof storage_);
  mpfr_set_d((new (storage_) Number)->value, value, MPFR_RNDN);
}

Precise::Precise(const Precise& other) : Precise() { *this = other; }

Precise& Precise::operator=(const Precise& other) {
  if (this != &other) mpfr_set(number().value, other.number().value, MPFR_RNDN);
  return *this;
}

Precise::operator double() const { return mpfr_get_d(number().value, MPFR_RNDN); }
Precise::operator long double() const { return mpfr_get_ld(number().value, MPFR_RNDN); }

Precise Precise::operator-() const { return *this * -1; }

bool operator==(const Precise& a, const Precise& b) {
  return mpfr_equal_p(a.number().value, b.number().value) != 0;
}

#define OPSWEEP_BY_MPFR(name, function)                                             \
  Precise name(const Precise& a, const Precise& b) {                                \
    Precise result;                                                                 \
    function(result.number().value, a.number().value, b.number().value, MPFR_RNDN); \
    return result;                                                                  \
  }
OPSWEEP_BY_MPFR(operator+, mpfr_add)
OPSWEEP_BY_MPFR(operator-, mpfr_sub)
OPSWEEP_BY_MPFR(operator*, mpfr_mul)
OPSWEEP_BY_MPFR(operator/, mpfr_div)
OPSWEEP_BY_MPFR(power, mpfr_pow)

#define OPSWEEP_DEFINE(name)                                         \
  Precise name(const Precise& a) {                                   \
    Precise result;                                                  \
    mpfr_##name(result.number().value, a.number().value, MPFR_RNDN); \
    return result;                                                   \
  }
OPSWEEP_FUNCTIONS(OPSWEEP_DEFINE)

}  // namespace opsweep::reference
