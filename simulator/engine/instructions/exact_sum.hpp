// A sum of doubles with no rounding on the way.
#pragma once

#include <array>
#include <cstddef>

#include "simulator/engine/instructions/float_bits.hpp"

namespace opsweep::sim {

// Of at most `capacity` finite terms, whose sums do not overflow. It is held as doubles whose bits
// do not overlap, smallest first (Shewchuk's expansions).
template <size_t capacity>
class ExactSum {
 public:
  void add(double term) {
    size_t kept = 0;
    for (size_t i = 0; i < size_; ++i) {
      const double sum = term + parts_[i];
      const double error = addition_error(term, parts_[i], sum);
      if (error != 0) parts_[kept++] = error;
      term = sum;
    }
    parts_[kept] = term;
    size_ = kept + 1;
  }

  // Rounded to odd, so that rounding it again to a narrower format gives the correct result.
  double to_odd() const {
    double total = 0;
    for (size_t i = size_; i-- > 0;) {
      const double sum = total + parts_[i];
      // The parts below are too small to change the sign of the first error.
      if (const double error = addition_error(total, parts_[i], sum); error != 0)
        return sum_to_odd(sum, error);
      total = sum;
    }
    return total;
  }

 private:
  std::array<double, capacity> parts_;
  size_t size_ = 0;
};

}  // namespace opsweep::sim
