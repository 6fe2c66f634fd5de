// The bound of reference/exponentials.hpp and of probabilities(), with a row in each lane.

#include "reference/vector/references.hpp"

#include "core/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
namespace {

using reference::Row;
using reference::Work;

constexpr std::int64_t most_rows = 16;  // in a tile: a cache line's worth, where they are neighbours
constexpr std::int64_t longest_row = 1 << 16;

// Element k of row r is at k * rows + r.
class Tile {
 public:
  Tile(const Work<double>& work, const Stretch& where)
      : in_(work.arithmetic), columns_(where.runs), rows_(where.length) {
    thread_local std::vector<double> buffer;
    const std::int64_t room = where.size() + vector_slack;
    if (std::ssize(buffer) < 2 * room) buffer.resize(2 * room);
    values = buffer.data();
    errors = values + room;
    widen(work.input(0), where, values);
  }

  // False where a row has a NaN, +inf or nothing but -inf, or its sum has no bound.
  bool work_out() {
    for (std::int64_t row = 0; row < rows_; row += width) {
      Sums sums{};
      if (!weigh(row, sums)) return false;
      divide(row, sums);
    }
    return true;
  }

  double* values;
  double* errors;

 private:
  struct Sums {
    double value[width], error[width], roundings[width];
  };

  // Bounded::rounded.
  HWY_INLINE Doubles rounded(Doubles size, Doubles error, Doubles roundings) const {
    return hn::MulAdd(roundings * all(in_.u), size + error, error + all(in_.tiny));
  }

  bool weigh(std::int64_t row, Sums& sums) {
    const std::int64_t end = columns_ * rows_;
    const Doubles zero = all(0);
    Doubles top = all(-infinity);
    Which odd = hn::FirstN(f64, 0);
    Which nonzero = odd;
    for (std::int64_t i = row; i < end; i += rows_) {
      const Doubles x = load(values + i);
      top = hn::Max(top, x);
      odd = hn::Or(odd, is_nan(x));
      nonzero = hn::Or(nonzero, hn::AndNot(x == zero, x > all(-infinity)));
    }
    if (any(hn::Or(odd, hn::Abs(top) == all(infinity)))) return false;

    Doubles total = zero, total_error = zero, present = zero;
    for (std::int64_t i = row; i < end; i += rows_) {
      const Doubles x = load(values + i);
      const Which kept = x > all(-infinity);
      const Doubles weight = exponential(x - top);
      // The first terms of expm1(4 u |x - max|).
      const Doubles shift = hn::Min(top - x, all(1e3)) * all(4 * in_.u);
      const Doubles carried = weight * hn::MulAdd(shift * all(0.5), shift, shift);
      const Doubles error =
          hn::IfThenElseZero(hn::And(kept, nonzero), rounded(weight, carried, all(5)));
      store(weight, values + i);
      store(error, errors + i);
      total = total + weight;
      total_error = total_error + error;
      present = present + hn::IfThenElseZero(kept, all(1));
    }
    store(total, sums.value);
    store(total_error, sums.error);
    store(present, sums.roundings);
    for (std::int64_t lane = 0; lane < width; ++lane) {
      if (!close(sums.value[lane], sums.error[lane], sums.roundings[lane])) return false;
    }
    return true;
  }

  // From the count of a row's terms to the roundings that its logarithm may cost.
  bool close(double value, double& error, double& roundings) const {
    reference::Total<double> total(in_);
    total.value = total.sizes = value;
    total.errors = error;
    total.unit = 1;
    total.terms = columns_;
    total.nonzero = static_cast<std::int64_t>(roundings);
    const double rescalings = error == 0 ? 0 : 6 * std::min(in_.depth(columns_), roundings - 1);
    error = total.result().rounded(rescalings).error;
    roundings = 11 * std::abs(std::log(value)) + 11;
    return error < value / 2;
  }

  void divide(std::int64_t row, const Sums& sums) {
    const Format& format = in_.dtype;
    const Doubles sum_error = load(sums.error);
    const Doubles scale = all(1) / load(sums.value);
    const Doubles error_scale = all(1) / (load(sums.value) - sum_error);
    const Doubles roundings = load(sums.roundings);
    const bool narrow = format.bytes == 2;
    const Doubles underflow = all(in_.underflow_of(format));
    const Doubles last_rounding = all(1 + 2 * format.roundoff());
    for (std::int64_t i = row, end = columns_ * rows_; i < end; i += rows_) {
      const Doubles weight = load(values + i);
      Doubles error = load(errors + i);
      const Which masked = weight + error == all(0);
      if (narrow) {
        error = hn::IfThenElseZero(
            error > all(0), hn::MulAdd(all(format.roundoff()), weight + error, error + underflow));
      }
      const Doubles share = weight * scale;
      error = hn::MulAdd(share, sum_error, error) * error_scale;
      error = hn::IfThenZeroElse(masked, rounded(share, rounded(share, error, all(4)), roundings));
      store(share, values + i);
      store(hn::IfThenElse(error >= all(1), all(infinity), error * last_rounding), errors + i);
    }
  }

  const reference::Arithmetic in_;
  const std::int64_t columns_, rows_;
};

}  // namespace

void sift_softmax(const Work<double>& work, const std::function<void(const Row&)>& exactly) {
  const std::int64_t columns = work.sizes['N'];
  const std::int64_t inner = work.sizes.inner();
  const std::int64_t rows = work.sizes.rows();
  const std::int64_t slab = inner == 1 ? rows : inner;  // whose rows are evenly spaced
  for (std::int64_t first = 0, count = 0; first < rows; first += count) {
    count = std::min(most_rows, slab - first % slab);
    if (count >= width) count -= count % width;
    if (count >= width && columns <= longest_row) {
      const Stretch where{work.row(first).first, count, columns, inner == 1 ? columns : 1, inner};
      Tile tile(work, where);
      if (tile.work_out() && work.offer(where, tile.values, tile.errors)) continue;
    }
    for (std::int64_t row = first; row < first + count; ++row) exactly(work.row(row));
  }
}

}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();
