// The SIMD variant of softmax: the bound of bound/exponentials.hpp and probabilities(), to first
// order in u, which makes it slightly tighter. With gap = max - x and w = exp(-gap), a weight is
// off by (4 gap + 5) u w + tiny. So an element's bound has the form
//   w (gap by_gap + by_weight) + constant,
// with three coefficients for each row.

#include "reference/bound/exponentials.hpp"
#include "reference/simd/references.hpp"

#define HWY_TARGET_INCLUDE "reference/simd/softmax.cpp"
#include "reference/simd/sum_rule.hpp"
// After that.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

using reference::Arithmetic;
using reference::ReferenceContext;
using reference::SumRule;

constexpr std::int64_t block_elements = 512;
constexpr std::int64_t longest_row = 1 << 17;

// A row's maximum, its largest finite |x|, the sums of w and of w gap, and its unmasked count.
template <class Number>
struct Sums {
  Number max, nonzero, weight, gaps, terms;
};

template <class Number>
struct Coefficients {
  Number scale, by_gap, by_weight, constant;
};

// One number for each row of a block.
using PerRow = double[block_elements + width];

// Works out the coefficients of the first `rows` lanes, into `to` from `first`. It returns false if
// a row has a NaN, +inf or nothing but -inf, or if its sum's error reaches a quarter of the sum.
HWY_INLINE bool bound_coefficients(const Sums<Doubles>& row, std::int64_t rows, const SumRule& rule,
                                   const Arithmetic& arith, Coefficients<PerRow>& to,
                                   std::int64_t first) {
  const Doubles u = splat(arith.u);
  const Doubles tiny = splat(arith.tiny);
  // A weight's own error, in the same three parts. In a row of zeros it has none.
  const Doubles inexact = hn::IfThenElseZero(row.nonzero > splat(0), splat(1));
  Coefficients<Doubles> own{splat(1) / row.weight, inexact * splat(4) * u, inexact * splat(5) * u,
                            inexact * tiny};
  const Doubles carried =
      own.by_gap * row.gaps + own.by_weight * row.weight + own.constant * row.terms;
  const Mask probe = hn::And(carried == splat(0), row.weight < splat(rule.exact_units));
  const Doubles additions = ideal_additions(rule, row.weight, row.weight, row.terms);
  const Doubles added =
      hn::IfThenZeroElse(probe, sum_error(rule, row.weight, carried, row.terms, additions));
  const Doubles rescalings =
      inexact * splat(6) *
      hn::Min(splat(std::min(rule.depth, reference::ideal_rescalings)), row.terms - splat(1));
  const Doubles error = added + rescalings * u * (row.weight + added) + tiny;
  const Mask bounded = hn::And(hn::And(hn::Abs(row.max) < splat(infinity), row.weight >= splat(1)),
                               error < row.weight * splat(0.25));
  if (any(hn::AndNot(bounded, hn::FirstN(f64, std::min(rows, width))))) return false;

  if (arith.rounds_on_store()) {
    own.by_weight = own.by_weight + inexact * splat(arith.dtype.roundoff());
    own.constant = own.constant + inexact * splat(arith.underflow_of(arith.dtype));
  }
  // The division's 4 u, and the (11 + 11 L) u of probabilities().
  const Doubles roundings = (splat(4 + 11) + splat(11) * hn::Log(f64, row.weight)) * u;
  const Doubles last = splat(reference::last_rounding_factor(arith.dtype));
  const Doubles per_sum = last * (splat(1) + roundings) / (row.weight - error);
  store(own.scale, to.scale + first);
  store(own.by_gap * per_sum, to.by_gap + first);
  store((own.by_weight + error * own.scale) * per_sum + last * roundings * own.scale,
        to.by_weight + first);
  store(own.constant * per_sum + last * splat(2) * tiny, to.constant + first);
  return true;
}

HWY_INLINE Doubles gap_of(Doubles x, Doubles max) {
  const Doubles gap = max - x;
  return hn::IfThenElse(gap > splat(700), splat(700), gap);  // which leaves a NaN as it is
}

// A gap of 700 stands for any larger one, whose weight is far below every float.
HWY_INLINE Doubles weight_of(Doubles gap) {
  return hn::IfThenZeroElse(gap == splat(700), exponential(hn::Neg(gap)));
}

HWY_INLINE Doubles add_weight(Doubles x, Sums<Doubles>& sums) {
  const Doubles gap = gap_of(x, sums.max);
  const Doubles weight = weight_of(gap);
  const Mask kept = x > splat(-infinity);
  sums.nonzero = hn::Max(sums.nonzero, hn::IfThenElseZero(kept, hn::Abs(x)));
  sums.weight = sums.weight + weight;
  sums.gaps = hn::MulAdd(weight, gap, sums.gaps);
  sums.terms = sums.terms + hn::IfThenElseZero(kept, splat(1));
  return weight;
}

HWY_INLINE void put(Doubles x, Doubles gap, Doubles weight,
                    const Coefficients<Doubles>& coefficients, double* value, double* atol) {
  const Doubles error = hn::MulAdd(
      weight, hn::MulAdd(gap, coefficients.by_gap, coefficients.by_weight), coefficients.constant);
  store(weight * coefficients.scale, value);
  store(hn::IfThenElseZero(x > splat(-infinity), error), atol);
}

// Four arrays of doubles, reused by a thread.
struct Buffers {
  explicit Buffers(std::int64_t length) {
    thread_local std::vector<double> buffer;
    const std::int64_t room = length + simd_padding;
    if (std::ssize(buffer) < 4 * room) buffer.resize(4 * room);
    logits = buffer.data();
    weights = logits + room;
    values = weights + room;
    atols = values + room;
  }
  double *logits, *weights, *values, *atols;
};

// For full rows that lie one after another in `buffers`. A row's last vector may spill into the
// next row's results, which are written later.
bool estimate_rows(const Buffers buffers, std::int64_t rows, std::int64_t columns,
                   const Arithmetic& arith) {
  const std::int64_t last = (columns - 1) / width * width;
  const Mask inside = hn::FirstN(f64, columns - last);
  Sums<PerRow> of;
  for (std::int64_t row = 0; row < rows; ++row) {
    const double* const logits = buffers.logits + row * columns;
    double* const weights = buffers.weights + row * columns;
    const Doubles end = hn::IfThenElse(inside, load(logits + last), splat(-infinity));
    Doubles max = end;
    for (std::int64_t k = 0; k < last; k += width) max = hn::Max(max, load(logits + k));
    Sums<Doubles> sums{hn::MaxOfLanes(f64, max), splat(0), splat(0), splat(0), splat(0)};
    for (std::int64_t k = 0; k < last; k += width)
      store(add_weight(load(logits + k), sums), weights + k);
    store(add_weight(end, sums), weights + last);
    of.max[row] = hn::GetLane(sums.max);
    of.nonzero[row] = any(sums.nonzero > splat(0)) ? 1 : 0;
    of.weight[row] = sum_of(sums.weight);
    of.gaps[row] = sum_of(sums.gaps);
    of.terms[row] = sum_of(sums.terms);
  }
  for (double* const each : {of.max, of.nonzero, of.weight, of.gaps, of.terms})
    store(splat(1), each + rows);

  Coefficients<PerRow> coefficients;
  const SumRule rule(arith, arith.depth(columns));
  for (std::int64_t i = 0; i < rows; i += width) {
    const Sums<Doubles> sums{load(of.max + i), load(of.nonzero + i), load(of.weight + i),
                             load(of.gaps + i), load(of.terms + i)};
    if (!bound_coefficients(sums, rows - i, rule, arith, coefficients, i)) return false;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    const Doubles max = splat(of.max[row]);
    const Coefficients<Doubles> own{splat(coefficients.scale[row]), splat(coefficients.by_gap[row]),
                                    splat(coefficients.by_weight[row]),
                                    splat(coefficients.constant[row])};
    for (std::int64_t k = row * columns; k < (row + 1) * columns; k += width) {
      const Doubles x = load(buffers.logits + k);
      put(x, gap_of(x, max), load(buffers.weights + k), own, buffers.values + k, buffers.atols + k);
    }
  }
  return true;
}

// For one row of a block that could not be estimated as a whole. A row with +inf is not judged, and
// any other with a NaN gives NaN.
bool precheck_alone(const ReferenceContext<double>& ctx, const Buffers& buffers,
                    const StridedRange& row) {
  widen(ctx.input(0), row, buffers.logits);
  std::fill_n(buffers.logits + row.length, width, 0);
  Mask infinite = splat(0) > splat(1), undefined = infinite;
  for (std::int64_t k = 0; k < row.length; k += width) {
    const Doubles x = load(buffers.logits + k);
    infinite = hn::Or(infinite, x == splat(infinity));
    undefined = hn::Or(undefined, hn::IsNaN(x));
  }
  if (any(infinite) || any(undefined)) {
    std::fill_n(buffers.values, row.length, not_a_number);
    std::fill_n(buffers.atols, row.length, any(infinite) ? infinity : 0);
  } else if (!estimate_rows(buffers, 1, row.length, ctx.arithmetic)) {
    return false;
  }
  return ctx.precheck(row, buffers.values, buffers.atols);
}

void precheck_last_axis(const ReferenceContext<double>& ctx, const RestOfRow& scalar_path) {
  const std::int64_t columns = ctx.sizes['N'];
  const std::int64_t rows = ctx.sizes.rows();
  const std::int64_t step = std::max<std::int64_t>(block_elements / columns, 1);
  const Buffers buffers(step * columns);
  for (std::int64_t first = 0; first < rows; first += step) {
    const std::int64_t count = std::min(step, rows - first);
    const StridedRange where{first * columns, count * columns};
    widen(ctx.input(0), where, buffers.logits);
    const bool estimated = estimate_rows(buffers, count, columns, ctx.arithmetic);
    if (estimated && ctx.precheck(where, buffers.values, buffers.atols)) continue;
    for (std::int64_t row = first; row < first + count; ++row) {
      if (estimated || !precheck_alone(ctx, buffers, {row * columns, columns}))
        scalar_path(ctx.row(row), 0);
    }
  }
}

// Neighbouring rows along an axis that is not the last, one in each lane. Computing the weights
// twice is quicker than keeping them.
class RowGroup {
 public:
  RowGroup(const ReferenceContext<double>& ctx, std::int64_t first_row, std::int64_t rows)
      : ctx_(ctx),
        first_(ctx.row(first_row)),
        rows_(rows),
        columns_(ctx.sizes['N']),
        buffers_(rows) {}

  bool add_up() {
    for (std::int64_t i = 0; i < rows_; i += width)
      sums_[i / width] = {splat(-infinity), splat(0), splat(0), splat(0), splat(0)};
    for (std::int64_t k = 0; k < columns_; ++k) {
      const double* const x = read(k);
      for (std::int64_t i = 0; i < rows_; i += width)
        sums_[i / width].max = hn::Max(sums_[i / width].max, load(x + i));
    }
    for (std::int64_t k = 0; k < columns_; ++k) {
      const double* const x = read(k);
      for (std::int64_t i = 0, rows = rows_; i < rows; i += width)
        add_weight(load(x + i), sums_[i / width]);
    }
    const Arithmetic& arith = ctx_.arithmetic;
    const SumRule rule(arith, arith.depth(columns_));
    for (std::int64_t i = 0; i < rows_; i += width) {
      if (!bound_coefficients(sums_[i / width], rows_ - i, rule, arith, coefficients_, i))
        return false;
    }
    return true;
  }

  // Returns the first column that did not pass the pre-check.
  std::int64_t precheck() {
    double* const values = buffers_.values;
    double* const atols = buffers_.atols;
    for (std::int64_t k = 0; k < columns_; ++k) {
      const double* const logits = read(k);
      for (std::int64_t i = 0, rows = rows_; i < rows; i += width) {
        const Doubles x = load(logits + i);
        const Doubles gap = gap_of(x, sums_[i / width].max);
        put(x, gap, weight_of(gap),
            {load(coefficients_.scale + i), load(coefficients_.by_gap + i),
             load(coefficients_.by_weight + i), load(coefficients_.constant + i)},
            values + i, atols + i);
      }
      if (!ctx_.precheck({first_[k], rows_}, values, atols)) return k;
    }
    return columns_;
  }

 private:
  const double* read(std::int64_t column) const {
    widen(ctx_.input(0), {first_[column], rows_}, buffers_.logits);
    return buffers_.logits;
  }

  const ReferenceContext<double>& ctx_;
  const reference::Row first_;
  const std::int64_t rows_, columns_;
  const Buffers buffers_;
  Sums<Doubles> sums_[block_elements / width];
  Coefficients<PerRow> coefficients_;
};

void precheck_other_axis(const ReferenceContext<double>& ctx, const RestOfRow& scalar_path) {
  const std::int64_t inner = ctx.sizes.inner();
  const std::int64_t columns = ctx.sizes['N'];
  for (std::int64_t first = 0, count = 0, rows = ctx.sizes.rows(); first < rows; first += count) {
    count = std::min(block_elements, inner - first % inner);
    RowGroup group(ctx, first, count);
    const std::int64_t taken = group.add_up() ? group.precheck() : 0;
    for (std::int64_t row = first; row < first + count && taken < columns; ++row)
      scalar_path(ctx.row(row), taken);
  }
}

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::simd {

void precheck_softmax(const reference::ReferenceContext<double>& ctx,
                      const RestOfRow& scalar_path) {
  if (ctx.sizes.inner() != 1) return OPSWEEP_SIMD(precheck_other_axis)(ctx, scalar_path);
  if (ctx.sizes['N'] <= HWY_NAMESPACE::longest_row)
    return OPSWEEP_SIMD(precheck_last_axis)(ctx, scalar_path);
  ctx.each_row([&](const reference::Row& row) { scalar_path(row, 0); });
}

}  // namespace opsweep::simd
#endif
