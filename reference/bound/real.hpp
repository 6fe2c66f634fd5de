// The three number types that a reference is written over: double for dtypes up to f32, Quad for
// f64, and BigFloat to confirm a failure.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>

namespace opsweep::reference {

// IEEE binary128: 113 bits, and an exponent that no product or quotient of doubles overflows.
#if defined(__x86_64__)
using Quad = __float128;
#else
using Quad = long double;
static_assert(std::numeric_limits<long double>::digits == 113);
#endif

// Each type has these, under the names that C and MPFR give them.
#define OPSWEEP_FUNCTIONS(F) \
  F(exp) F(expm1) F(log) F(log1p) F(sqrt) F(sin) F(cos) F(atan) F(erf) F(erfc) F(tanh)

// 256 bits, by MPFR.
class BigFloat {
 public:
  BigFloat(double value = 0);  // implicit, as the other two are
  BigFloat(const BigFloat& other);
  BigFloat& operator=(const BigFloat& other);

  explicit operator double() const;
  explicit operator long double() const;

  BigFloat operator-() const;
  friend BigFloat operator+(const BigFloat& a, const BigFloat& b);
  friend BigFloat operator-(const BigFloat& a, const BigFloat& b);
  friend BigFloat operator*(const BigFloat& a, const BigFloat& b);
  friend BigFloat operator/(const BigFloat& a, const BigFloat& b);
  friend bool operator==(const BigFloat& a, const BigFloat& b);
  friend BigFloat power(const BigFloat& a, const BigFloat& b);
#define OPSWEEP_DECLARE(name) friend BigFloat name(const BigFloat& a);
  OPSWEEP_FUNCTIONS(OPSWEEP_DECLARE)
#undef OPSWEEP_DECLARE

 private:
  // An mpfr_t and its limbs, which keeps mpfr.h out of every operator's file.
  struct Number;
  Number& number();
  const Number& number() const;
  alignas(8) std::byte storage_[64];
};

inline double power(double a, double b) { return std::pow(a, b); }
// glibc has the binary128 functions on every 64-bit host, but declares them to GCC alone.
Quad power(Quad a, Quad b) __asm__("powf128");
#define OPSWEEP_DECLARE(name)                           \
  inline double name(double a) { return std::name(a); } \
  Quad name(Quad a) __asm__(#name "f128");
OPSWEEP_FUNCTIONS(OPSWEEP_DECLARE)
#undef OPSWEEP_DECLARE

// An estimate that keeps the exponent: enough to work out a bound or to foresee an overflow.
inline double approx(double x) { return x; }
inline long double approx(Quad x) { return static_cast<long double>(x); }
inline long double approx(const BigFloat& x) { return static_cast<long double>(x); }

}  // namespace opsweep::reference
