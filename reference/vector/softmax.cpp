// The bound of reference/exponentials.hpp and of probabilities(). To first order in u, which makes
// it a little tighter, an element's bound is linear in its weight w and in w times its gap below
// the maximum, so a row's sums give three coefficients.

#include "reference/vector/references.hpp"

#include "core/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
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

// Nothing where the row has a NaN, +inf or nothing but -inf, or its sum has no bound.
std::optional<Shares<double>> shares_of(const Sums<double>& row, std::int64_t columns,
                                        const Arithmetic& in) {
  if (!std::isfinite(row.top) || !(row.weight >= 1)) return {};
  // A weight's own error, in the same three parts. In a row of zeros it has none.
  const double inexact = row.nonzero > 0 ? 1 : 0;
  Shares<double> own{1 / row.weight, inexact * 4 * in.u, inexact * 5 * in.u, inexact * in.tiny};
  reference::Total<double> total(in);
  total.value = total.sizes = row.weight;
  total.errors = own.by_gap * row.gaps + own.by_weight * row.weight + own.constant * row.terms;
  total.unit = 1;
  total.terms = columns;
  total.nonzero = static_cast<std::int64_t>(row.terms);
  const double rescalings = inexact * 6 * std::min(in.depth(columns), row.terms - 1);
  const double error = total.result().rounded(rescalings).error;
  if (!(error < row.weight / 4)) return {};

  if (in.dtype.bytes == 2) {
    own.by_weight += inexact * in.dtype.roundoff();
    own.constant += inexact * in.underflow_of(in.dtype);
  }
  const double roundings = (4 + 11 * std::log(row.weight) + 11) * in.u;
  const double last = 1 + 2 * in.dtype.roundoff();
  const double carried = last * (1 + roundings) / (row.weight - error);
  return Shares<double>{
      own.scale, own.by_gap * carried,
      (own.by_weight + error * own.scale) * carried + last * roundings * own.scale,
      own.constant * carried + last * 2 * in.tiny};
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

// Room for three lines of doubles.
struct Lines {
  explicit Lines(std::int64_t length) {
    thread_local std::vector<double> buffer;
    const std::int64_t room = length + vector_slack;
    if (std::ssize(buffer) < 3 * room) buffer.resize(3 * room);
    logits = buffer.data();
    values = logits + room;
    atols = values + room;
  }
  double *logits, *values, *atols;
};

// One row that lies in `lines` from `first`. It spills a little into the next row's results.
bool work_out_row(const Lines& lines, std::int64_t first, std::int64_t columns,
                  const Arithmetic& in) {
  double* const logits = lines.logits + first;
  double* const values = lines.values + first;
  double* const atols = lines.atols + first;
  const Doubles next_row = load(logits + columns);
  store(all(-infinity), logits + columns);
  Doubles top = all(-infinity);
  for (std::int64_t k = 0; k < columns; k += width) top = hn::Max(top, load(logits + k));
  Sums<Doubles> sums{hn::MaxOfLanes(f64, top), all(0), all(0), all(0), all(0)};
  for (std::int64_t k = 0; k < columns; k += width)
    store(add_weight(load(logits + k), sums), values + k);
  const auto row = shares_of({hn::GetLane(sums.top), largest(sums.nonzero), sum_of(sums.weight),
                              sum_of(sums.gaps), sum_of(sums.terms)},
                             columns, in);
  if (!row) return false;
  const Shares<Doubles> shares{all(row->scale), all(row->by_gap), all(row->by_weight),
                               all(row->constant)};
  for (std::int64_t k = 0; k < columns; k += width) {
    const Doubles x = load(logits + k);
    put(x, gap_of(x, sums.top), load(values + k), shares, values + k, atols + k);
  }
  store(next_row, logits + columns);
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
    std::int64_t done = 0;
    while (done < count && work_out_row(lines, done * columns, columns, work.arithmetic)) ++done;
    if (done == count && work.offer(where, lines.values, lines.atols)) continue;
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
    for (std::int64_t i = 0; i < rows_; ++i) {
      const Sums<Doubles>& all_sums = sums_[i / width];
      const std::size_t lane = i % width;
      const auto row =
          shares_of({hn::ExtractLane(all_sums.top, lane), hn::ExtractLane(all_sums.nonzero, lane),
                     hn::ExtractLane(all_sums.weight, lane), hn::ExtractLane(all_sums.gaps, lane),
                     hn::ExtractLane(all_sums.terms, lane)},
                    columns_, work_.arithmetic);
      if (!row) return false;
      shares_.scale[i] = row->scale;
      shares_.by_gap[i] = row->by_gap;
      shares_.by_weight[i] = row->by_weight;
      shares_.constant[i] = row->constant;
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
  Shares<double[block_elements]> shares_;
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
}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();

void opsweep::lanes::sift_softmax(const Work<double>& work, const RestOfRow& exactly) {
  if (work.sizes.inner() != 1) return sift_other_axis(work, exactly);
  if (work.sizes['N'] <= longest_row) return sift_last_axis(work, exactly);
  work.each_row([&](const reference::Row& row) { exactly(row, 0); });
}
