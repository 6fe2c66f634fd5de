// The test for systematic error. Rounding to 16 bits or to tf32 leaves each element a wide bound,
// but it does not make row after row too large or too small by the same share. A wrong scale does.
#pragma once

#include <vector>

#include "core/accuracy.hpp"
#include "core/array.hpp"

namespace opsweep {

struct SystematicError {
  double slope;    // of the error against the exact result: 0.01 if results are 1% too large
  double allowed;  // in magnitude
  std::int64_t rows;
  std::int64_t elements;
  std::int64_t index;  // of an element that shows it
  Bits expected;
};

// For one output, whose rows lie along its last axis.
class SlopeTest {
 public:
  explicit SlopeTest(const Array& got) : got_(got) {}

  // For an element that has `noise`.
  void add(std::int64_t index, const Expected& expected);

  std::optional<SystematicError> result() const;

 private:
  // Each is a sum over the elements, weighted by the exact result y.
  struct Row {
    double squares = 0;
    double error = 0;
    double shared_noise = 0;  // squared
    // How far results lie above, and below, what the rest of the bound allows: for a kernel that
    // rounds no intermediate, and for one that rounds all that it may.
    double beyond[2][2] = {};
    std::int64_t elements = 0;
  };

  struct Example {
    double weight = 0;
    std::int64_t index = 0;
    Bits expected = 0;
  };

  const Array& got_;
  std::vector<Row> rows_;
  std::int64_t misfit_[2] = {};  // results that each of those two kernels would not give
  Example examples_[2];          // the largest that is too large, and too small
};

}  // namespace opsweep
