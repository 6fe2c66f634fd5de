// Matrix products, with the sums that their bounds need.
#pragma once

#include <functional>
#include <vector>

#include "reference/bound/sum_bound.hpp"

namespace opsweep::reference {

// Row-major.
struct Matrix {
  // `element(i, j)` gives each value.
  template <class Element>
  Matrix(std::int64_t row_count, std::int64_t column_count, Element element)
      : rows(row_count), columns(column_count) {
    values.reserve(rows * columns);
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < columns; ++j) values.push_back(element(i, j));
    }
  }

  std::int64_t rows, columns;
  std::vector<double> values;
};

template <class Real>
using ProductSink = std::function<void(std::int64_t row, std::int64_t column, SumBound<Real>& sum)>;

// Gives each element of a * b, in row-major order, as a sum that may still be added to. Tensor
// cores truncate as they add, so an addition counts as two roundings; the last of them covers the
// product's own.
template <class Real>
void multiply(const Arithmetic& arithmetic, const Matrix& a, const Matrix& b,
              const ProductSink<Real>& sink);

// The bias may be one more term, or come after the product has been stored in the dtype.
template <class Real>
ErrorBounded<Real> with_bias(SumBound<Real> sum, const ErrorBounded<Real>& bias) {
  const ErrorBounded<Real> product = sum.result();
  const double storing = product.is_unbounded() ? infinity : product.stored().error - product.error;
  sum.add(bias);
  return sum.result().widened(storing);
}

// How far narrowing to the declared multiplier, by rounding or truncation, may move an operand.
double narrowing_error(const Arithmetic& arithmetic, double x);

}  // namespace opsweep::reference
