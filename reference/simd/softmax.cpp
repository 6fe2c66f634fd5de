// The bound of reference/bound/exponentials.hpp and of probabilities(). To first order in u, which
// makes it a little tighter, an element's bound is linear in its weight w and in w times its gap
// below the maximum, so a row's sums give three coefficients.

#include "reference/simd/references.hpp"

#define HWY_TARGET_INCLUDE "reference/simd/softmax.cpp"
#include "core/simd.hpp"
// After that.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes::HWY_NAMESPACE {
namespace {

using reference::Arithmetic;
using reference::Work;

constexpr std::int64_t block_elements = 512;
constexpr std::int64_t longest_row = 1 << 17;

// A row's numbers, or those of a row in each lane.
template <class Number>
struct Sums {
  Number top, nonzero, weight, gaps, terms;
};

template <class Number>
struct Shares {
  Number scale, by_gap, by_weight, constant;
};

// One number for each row of a block.
using PerRow = double[block_elements + width];

// Total::result and what follows it, for the first `rows` lanes, into `to` from `first`. False
// where a row has a NaN, +inf or nothing but -inf, or its sum has no bound.
HWY_INLINE bool share_out(const Sums<Doubles>& row, std::int64_t rows, double depth,
                          const Arithmetic& in, Shares<PerRow>& to, std::int64_t first) {
  const Doubles u = all(in.u);
  const Doubles tiny = all(in.tiny);
  // A weight's own error, in the same three parts. In a row of zeros it has none.
  const Doubles inexact = hn::IfThenElseZero(row.nonzero > all(0), all(1));
  Shares<Doubles> own{all(1) / row.weight, inexact * all(4) * u, inexact * all(5) * u,
                      inexact * tiny};
  const Doubles brought =
      own.by_gap * row.gaps + own.by_weight * row.weight + own.constant * row.terms;
  const Doubles added =
      hn::IfThenZeroElse(hn::And(brought == all(0), row.weight < all(0x1p24)),
                         brought + hn::Min(all(depth), row.terms) * u * (row.weight + brought) +
                             all(2) * row.terms * tiny);
  const Doubles rescalings = inexact * all(6) * hn::Min(all(depth), row.terms - all(1));
  const Doubles error = added + rescalings * u * (row.weight + added) + tiny;
  const Which bounded = hn::And(hn::And(hn::Abs(row.top) < all(infinity), row.weight >= all(1)),
                                error < row.weight * all(0.25));
  if (any(hn::AndNot(bounded, hn::FirstN(f64, std::min(rows, width))))) return false;

  if (in.dtype.bytes == 2) {
    own.by_weight = own.by_weight + inexact * all(in.dtype.roundoff());
    own.constant = own.constant + inexact * all(in.underflow_of(in.dtype));
  }
  const Doubles roundings = (all(4 + 11) + all(11) * hn::Log(f64, row.weight)) * u;
  const Doubles last = all(1 + 2 * in.dtype.roundoff());
  const Doubles carried = last * (all(1) + roundings) / (row.weight - error);
  store(own.scale, to.scale + first);
  store(own.by_gap * carried, to.by_gap + first);
  store((own.by_weight + error * own.scale) * carried + last * roundings * own.scale,
        to.by_weight + first);
  store(own.constant * carried + last * all(2) * tiny, to.constant + first);
  return true;
}

HWY_INLINE Doubles gap_of(Doubles x, Doubles top) {
  const Doubles gap = top - x;
  return hn::IfThenElse(gap > all(700), all(700), gap);  // which leaves a NaN as it is
}

// 0 for one that is far below every float.
HWY_INLINE Doubles weight_of(Doubles gap) {
  return hn::IfThenZeroElse(gap == all(700), exponential(hn::Neg(gap)));
}

HWY_INLINE Doubles add_weight(Doubles x, Sums<Doubles>& sums) {
  const Doubles gap = gap_of(x, sums.top);
  const Doubles weight = weight_of(gap);
  const Which kept = x > all(-infinity);
  sums.nonzero = hn::Max(sums.nonzero, hn::IfThenElseZero(kept, hn::Abs(x)));
  sums.weight = sums.weight + weight;
  sums.gaps = hn::MulAdd(weight, gap, sums.gaps);
  sums.terms = sums.terms + hn::IfThenElseZero(kept, all(1));
  return weight;
}

HWY_INLINE void put(Doubles x, Doubles gap, Doubles weight, const Shares<Doubles>& shares,
                    double* value, double* atol) {
  const Doubles error =
      hn::MulAdd(weight, hn::MulAdd(gap, shares.by_gap, shares.by_weight), shares.constant);
  store(weight * shares.scale, value);
  store(hn::IfThenElseZero(x > all(-infinity), error), atol);
}

// Room for four lines of doubles.
struct Lines {
  explicit Lines(std::int64_t length) {
    thread_local std::vector<double> buffer;
    const std::int64_t room = length + vector_slack;
    if (std::ssize(buffer) < 4 * room) buffer.resize(4 * room);
    logits = buffer.data();
    weights = logits + room;
    values = weights + room;
    atols = values + room;
  }
  double *logits, *weights, *values, *atols;
};

// Whole rows that lie one after another in `lines`. Each spills a little into the next one's
// results, before those are written.
bool work_out_rows(const Lines lines, std::int64_t rows, std::int64_t columns,
                   const Arithmetic& in) {
  const std::int64_t last = (columns - 1) / width * width;
  const Which inside = hn::FirstN(f64, columns - last);
  Sums<PerRow> of;
  for (std::int64_t row = 0; row < rows; ++row) {
    const double* const logits = lines.logits + row * columns;
    double* const weights = lines.weights + row * columns;
    const Doubles end = hn::IfThenElse(inside, load(logits + last), all(-infinity));
    Doubles top = end;
    for (std::int64_t k = 0; k < last; k += width) top = hn::Max(top, load(logits + k));
    Sums<Doubles> sums{hn::MaxOfLanes(f64, top), all(0), all(0), all(0), all(0)};
    for (std::int64_t k = 0; k < last; k += width)
      store(add_weight(load(logits + k), sums), weights + k);
    store(add_weight(end, sums), weights + last);
    of.top[row] = hn::GetLane(sums.top);
    of.nonzero[row] = any(sums.nonzero > all(0)) ? 1 : 0;
    of.weight[row] = sum_of(sums.weight);
    of.gaps[row] = sum_of(sums.gaps);
    of.terms[row] = sum_of(sums.terms);
  }
  for (double* const each : {of.top, of.nonzero, of.weight, of.gaps, of.terms})
    store(all(1), each + rows);

  Shares<PerRow> shares;
  const double depth = in.depth(columns);
  for (std::int64_t i = 0; i < rows; i += width) {
    const Sums<Doubles> sums{load(of.top + i), load(of.nonzero + i), load(of.weight + i),
                             load(of.gaps + i), load(of.terms + i)};
    if (!share_out(sums, rows - i, depth, in, shares, i)) return false;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    const Doubles top = all(of.top[row]);
    const Shares<Doubles> own{all(shares.scale[row]), all(shares.by_gap[row]),
                              all(shares.by_weight[row]), all(shares.constant[row])};
    for (std::int64_t k = row * columns; k < (row + 1) * columns; k += width) {
      const Doubles x = load(lines.logits + k);
      put(x, gap_of(x, top), load(lines.weights + k), own, lines.values + k, lines.atols + k);
    }
  }
  return true;
}

void sift_last_axis(const Work<double>& work, const RestOfRow& exactly) {
  const std::int64_t columns = work.sizes['N'];
  const std::int64_t rows = work.sizes.rows();
  const std::int64_t step = std::max<std::int64_t>(block_elements / columns, 1);
  const Lines lines(step * columns);
  for (std::int64_t first = 0; first < rows; first += step) {
    const std::int64_t count = std::min(step, rows - first);
    const Stretch where{first * columns, count * columns};
    widen(work.input(0), where, lines.logits);
    if (work_out_rows(lines, count, columns, work.arithmetic) &&
        work.offer(where, lines.values, lines.atols))
      continue;
    for (std::int64_t row = first; row < first + count; ++row) exactly(work.row(row), 0);
  }
}

// Neighbouring rows whose own elements are far apart, with one in each lane. Working out the
// weights twice is quicker than keeping them.
class Band {
 public:
  Band(const Work<double>& work, std::int64_t first_row, std::int64_t rows)
      : work_(work),
        first_(work.row(first_row)),
        rows_(rows),
        columns_(work.sizes['N']),
        lines_(rows) {}

  bool add_up() {
    for (std::int64_t i = 0; i < rows_; i += width)
      sums_[i / width] = {all(-infinity), all(0), all(0), all(0), all(0)};
    for (std::int64_t k = 0; k < columns_; ++k) {
      const double* const x = read(k);
      for (std::int64_t i = 0; i < rows_; i += width)
        sums_[i / width].top = hn::Max(sums_[i / width].top, load(x + i));
    }
    for (std::int64_t k = 0; k < columns_; ++k) {
      const double* const x = read(k);
      for (std::int64_t i = 0, rows = rows_; i < rows; i += width)
        add_weight(load(x + i), sums_[i / width]);
    }
    const Arithmetic& in = work_.arithmetic;
    for (std::int64_t i = 0; i < rows_; i += width) {
      if (!share_out(sums_[i / width], rows_ - i, in.depth(columns_), in, shares_, i)) return false;
    }
    return true;
  }

  // Gives the first column that the sieve did not take.
  std::int64_t offer() {
    double* const values = lines_.values;
    double* const atols = lines_.atols;
    for (std::int64_t k = 0; k < columns_; ++k) {
      const double* const logits = read(k);
      for (std::int64_t i = 0, rows = rows_; i < rows; i += width) {
        const Doubles x = load(logits + i);
        const Doubles gap = gap_of(x, sums_[i / width].top);
        put(x, gap, weight_of(gap),
            {load(shares_.scale + i), load(shares_.by_gap + i), load(shares_.by_weight + i),
             load(shares_.constant + i)},
            values + i, atols + i);
      }
      if (!work_.offer({first_[k], rows_}, values, atols)) return k;
    }
    return columns_;
  }

 private:
  const double* read(std::int64_t column) const {
    widen(work_.input(0), {first_[column], rows_}, lines_.logits);
    return lines_.logits;
  }

  const Work<double>& work_;
  const reference::Row first_;
  const std::int64_t rows_, columns_;
  const Lines lines_;
  Sums<Doubles> sums_[block_elements / width];
  Shares<PerRow> shares_;
};

void sift_other_axis(const Work<double>& work, const RestOfRow& exactly) {
  const std::int64_t inner = work.sizes.inner();
  const std::int64_t columns = work.sizes['N'];
  for (std::int64_t first = 0, count = 0, rows = work.sizes.rows(); first < rows; first += count) {
    count = std::min(block_elements, inner - first % inner);
    Band band(work, first, count);
    const std::int64_t taken = band.add_up() ? band.offer() : 0;
    for (std::int64_t row = first; row < first + count && taken < columns; ++row)
      exactly(work.row(row), taken);
  }
}

}  // namespace
}  // namespace opsweep::lanes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::lanes {

void sift_softmax(const reference::Work<double>& work, const RestOfRow& exactly) {
  if (work.sizes.inner() != 1) return OPSWEEP_IN_LANES(sift_other_axis)(work, exactly);
  if (work.sizes['N'] <= HWY_NAMESPACE::longest_row)
    return OPSWEEP_IN_LANES(sift_last_axis)(work, exactly);
  work.each_row([&](const reference::Row& row) { exactly(row, 0); });
}

}  // namespace opsweep::lanes
#endif
