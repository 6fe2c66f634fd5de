// The only file that includes Eigen, which is slow to compile.

#include "reference/bound/product.hpp"

#include <Eigen/Core>
#include <utility>

#if defined(__x86_64__)
template <>
struct Eigen::NumTraits<opsweep::reference::Quad>
    : Eigen::GenericNumTraits<opsweep::reference::Quad> {
  enum { IsInteger = 0, IsSigned = 1, RequireInitialization = 0, AddCost = 20, MulCost = 20 };
};
#endif

namespace opsweep::reference {
namespace {

template <class Real>
using Dense = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr std::int64_t block_elements = 1 << 18;  // of the result, held at once

// A row of a, or a column of b.
struct Line {
  double unit = infinity;
  double largest = 0;
  double lifted = 0;  // the least normal factor, for each subnormal element
  bool unbounded = false;
  bool has_nan = false;
};

// An operand with 0 in place of NaN and infinity, which would spoil the sums of magnitudes.
struct Operand {
  Operand(const Arithmetic& arithmetic, const Matrix& matrix, bool by_rows)
      : values(Eigen::Map<const Dense<double>>(matrix.values.data(), matrix.rows, matrix.columns)),
        lines(by_rows ? matrix.rows : matrix.columns) {
    const double least_normal = least_normal_factor(arithmetic);
    for (std::int64_t i = 0; i < matrix.rows; ++i) {
      for (std::int64_t j = 0; j < matrix.columns; ++j) {
        Line& line = lines[by_rows ? i : j];
        double& x = values(i, j);
        const double error = narrowing_error(arithmetic, x);
        line.has_nan = line.has_nan || std::isnan(x);
        line.unbounded = line.unbounded || error == infinity;
        if (std::isnan(x) || error == infinity) {
          x = 0;
        } else if (error > 0) {
          if (errors.size() == 0) errors = Dense<double>::Zero(matrix.rows, matrix.columns);
          errors(i, j) = error;
        }
        line.unit = std::min(line.unit, lowest_set_bit(x));
        line.largest = std::max(line.largest, std::abs(x));
        if (x != 0 && std::abs(x) < least_normal) line.lifted += least_normal;
      }
    }
    magnitudes = values.cwiseAbs();
    present = (values.array() != 0).cast<double>();
  }

  Dense<double> values, magnitudes, present;
  Dense<double> errors;  // empty where all are 0
  std::vector<Line> lines;
};

Dense<double> product(const Dense<double>& a, const Dense<double>& b) { return a * b; }
Dense<Quad> product(const Dense<Quad>& a, const Dense<Quad>& b) { return a.lazyProduct(b); }

// A multiplier that is a dtype may also round each product to it, as __hmul does: u_multiplier S,
// and an underflow for each term. Products that fit its precision are exact.
double product_rounding(const Arithmetic& arithmetic, const Line& a, const Line& b,
                        double magnitudes, double count) {
  const auto& multiplier = arithmetic.accuracy.multiplier;
  if (!multiplier || multiplier->precision >= arithmetic.accumulator.precision) return 0;
  const Format& format = format_of(multiplier->range);
  if (format.precision != multiplier->precision) return 0;
  if (std::min(magnitudes, a.largest * b.largest) > format.max()) return infinity;
  const double unit = a.unit * b.unit;
  if (a.largest * b.largest <= two_to(format.precision) * unit && unit >= format.min_normal())
    return 0;
  return format.roundoff() * magnitudes + count * arithmetic.underflow_of(format);
}

}  // namespace

double narrowing_error(const Arithmetic& arithmetic, double x) {
  const double magnitude = std::abs(x);
  if (std::isinf(x)) return infinity;
  if (arithmetic.accuracy.flushes_subnormals && arithmetic.dtype.is_subnormal(x)) return magnitude;
  const auto& multiplier = arithmetic.accuracy.multiplier;
  if (!multiplier || x == 0 || std::isnan(x)) return 0;
  const Format& range = format_of(multiplier->range);
  if (magnitude > range.max()) return infinity;
  const double ulp =
      two_to(std::max(exponent_of(x), range.min_exponent()) - multiplier->precision + 1);
  return lowest_set_bit(x) >= ulp ? 0 : std::min(ulp, magnitude);
}

std::vector<double> plain_product(const Matrix& a, const Matrix& b) {
  using View = Eigen::Map<const Dense<double>>;
  const Dense<double> result = product(Dense<double>(View(a.values.data(), a.rows, a.columns)),
                                       Dense<double>(View(b.values.data(), b.rows, b.columns)));
  return {result.data(), result.data() + result.size()};
}

template <class Real>
void multiply(const Arithmetic& arithmetic, const Matrix& a, const Matrix& b,
              const ProductSink<Real>& sink) {
  const Operand left(arithmetic, a, true);
  const Operand right(arithmetic, b, false);
  const Dense<Real> right_values = right.values.cast<Real>();
  const std::int64_t step =
      std::max<std::int64_t>(block_elements / std::max<std::int64_t>(b.columns, 1), 16);
  for (std::int64_t first = 0; first < a.rows; first += step) {
    const std::int64_t rows = std::min(step, a.rows - first);
    const auto part = [&](const Dense<double>& full) {
      return Dense<double>(full.middleRows(first, rows));
    };
    const Dense<Real> values =
        product(Dense<Real>(part(left.values).template cast<Real>()), right_values);
    const Dense<double> magnitudes = product(part(left.magnitudes), right.magnitudes);
    const Dense<double> counts = product(part(left.present), right.present);
    Dense<double> errors = Dense<double>::Zero(rows, b.columns);
    if (left.errors.size() > 0) errors += product(part(left.errors), right.magnitudes);
    if (right.errors.size() > 0) {
      Dense<double> max_magnitude = part(left.magnitudes);
      if (left.errors.size() > 0) max_magnitude += part(left.errors);
      errors += product(max_magnitude, right.errors);
    }

    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < b.columns; ++j) {
        const Line& row = left.lines[first + i];
        const Line& column = right.lines[j];
        ProductSum<Real> sum(arithmetic, a, b, first + i, j);
        sum.value = row.has_nan || column.has_nan ? Real(not_a_number) : values(i, j);
        sum.magnitudes = magnitudes(i, j);
        sum.errors =
            errors(i, j) + product_rounding(arithmetic, row, column, sum.magnitudes, counts(i, j));
        sum.lifted = row.lifted * column.largest + column.lifted * row.largest;
        sum.terms = a.columns;
        sum.nonzero = static_cast<std::int64_t>(counts(i, j));
        sum.addition = Addition::truncated;
        sum.unbounded = row.unbounded || column.unbounded || sum.errors == infinity;
        if (sum.errors > 0 && sum.magnitudes > 0 && !sum.unbounded) {
          const double net_share = std::abs(static_cast<double>(values(i, j))) / sum.magnitudes;
          sum.noise = RoundingNoise::estimated(sum.errors, std::min(net_share, 1.0), counts(i, j));
        }
        sum.unit = sum.nonzero == 0 ? infinity : row.unit * column.unit;
        // A sum of one term has that term's unit, whatever else its row and column hold.
        if (sum.nonzero == 1 && sum.magnitudes > 0 &&
            Real(static_cast<double>(sum.value)) == sum.value)
          sum.unit = lowest_set_bit(sum.magnitudes);
        sink(first + i, j, sum);
      }
    }
  }
}

// What the operands' narrowing leaves of E is the products' own rounding, which is shared out among
// the terms by their magnitudes.
template <class Real>
void ProductSum<Real>::measure(const Arithmetic& measuring) {
  const double narrowed = std::exchange(this->noise, {}).total;
  this->arith = &measuring;
  if (this->unbounded || std::isnan(static_cast<double>(this->value)) ||
      !measuring.may_measure(a->columns))
    return;
  this->keeps_terms = true;
  if (narrowed > 0) this->noise.measure();
  for (std::int64_t k = 0; k < a->columns; ++k) {
    const double x = a->values[row * a->columns + k], y = b->values[k * b->columns + column];
    if (x == 0 || y == 0) continue;
    this->kept.push_back(x * y);
    if (narrowed == 0) continue;
    this->noise.add(x, std::copysign(narrowing_error(measuring, x) * y, x * y));
    this->noise.add(y, std::copysign(narrowing_error(measuring, y) * x, x * y));
  }
  const double relative = (narrowed - this->noise.total) / this->magnitudes;
  if (!(relative > 0)) return;
  for (const double term : this->kept) this->noise.add(term, relative * term);
}

template struct ProductSum<double>;
template struct ProductSum<Quad>;
template void multiply(const Arithmetic&, const Matrix&, const Matrix&, const ProductSink<double>&);
template void multiply(const Arithmetic&, const Matrix&, const Matrix&, const ProductSink<Quad>&);

}  // namespace opsweep::reference
