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

// One element of a product. Its terms are known only by their totals until `measure` is called.
template <class Real>
struct ProductSum : SumBound<Real> {
  ProductSum(const Arithmetic& arithmetic, const Matrix& left, const Matrix& right, std::int64_t i,
             std::int64_t j)
      : SumBound<Real>(arithmetic), a(&left), b(&right), row(i), column(j) {}

  // Goes over to this arithmetic, which measures sums.
  void measure(const Arithmetic& measuring);

  const Matrix *a, *b;
  std::int64_t row, column;
};

template <class Real>
using ProductSink =
    std::function<void(std::int64_t row, std::int64_t column, ProductSum<Real>& sum)>;

// Gives each element of a * b, in row-major order, as a sum that may still be added to. Its bound
// is SumRule's for truncating additions, with S = |a| |b|. Where narrowing moves the operands by up
// to A and B, the terms bring E = A |b| + (|a| + A) B. For L, each subnormal factor is
// taken to meet the largest element of the other operand's line. `arithmetic` measures no sums.
template <class Real>
void multiply(const Arithmetic& arithmetic, const Matrix& a, const Matrix& b,
              const ProductSink<Real>& sink);

// a * b in double, row-major, with no bound.
std::vector<double> plain_product(const Matrix& a, const Matrix& b);

// The bias is one more term. A kernel may also store the product in the dtype before adding it, so
// the error of that store is added.
template <class Real>
auto with_bias(const ErrorBounded<Real>& bias) {
  return [bias](SumBound<Real> sum) {
    const ErrorBounded<Real> product = sum.result();
    const double storing =
        product.is_unbounded() ? infinity : product.stored().error - product.error;
    sum.add(bias);
    return sum.result().widened(storing);
  };
}

// How far narrowing to the declared multiplier may move an operand: 1 ULP of that format, since it
// may truncate, and 0 if the operand fits.
double narrowing_error(const Arithmetic& arithmetic, double x);

}  // namespace opsweep::reference
