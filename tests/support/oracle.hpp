// The operators again, straight from their definitions in MPFR, with no code of the references'.
#pragma once

#include <mpfr.h>

#include <string>

#include "core/format.hpp"

namespace opsweep::test {

// Wide enough to hold the sum, product or whole quotient of any two doubles.
class Big {
 public:
  explicit Big(double value = 0);
  Big(const Big& other);
  Big& operator=(const Big& other);
  ~Big() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }
  mpfr_srcptr get() const { return value_; }

  // To nearest, ties to even, with the dtype's subnormals and overflow.
  double rounded(const Format& format) const;

  // (this - value) / unit
  double excess_over(double value, double unit) const;

 private:
  mpfr_t value_;
};

Big operator+(const Big& a, const Big& b);

// Output number `output` for finite operands. A unary operator reads `a` alone.
Big oracle(const std::string& op, int output, double a, double b, double dy);

// The result modulo 2^64, for b other than 0.
Bits whole_oracle(const std::string& op, std::int64_t a, std::int64_t b);

}  // namespace opsweep::test
