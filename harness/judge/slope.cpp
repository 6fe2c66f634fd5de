#include "harness/judge/slope.hpp"

#include <algorithm>
#include <cmath>

namespace opsweep {
namespace {

constexpr std::int64_t least_columns = 32;
constexpr std::int64_t least_rows = 4;
constexpr std::int64_t most_rows = 1024;

// The least that the mean of these can be, by Student's t at the odds of 6 standard deviations.
// The quantile is Wallace's approximation, which errs high for few rows.
double least_mean(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  double mean = 0, squares = 0;
  for (const double x : values) mean += x / count;
  for (const double x : values) squares += (x - mean) * (x - mean);
  const double freedom = count - 1;
  const double quantile = std::sqrt(freedom * std::expm1(36 / (freedom - 0.5)));
  return mean - quantile * std::sqrt(squares / freedom / count);
}

// Whether neighbouring rows are so alike that a shared operand's rounding may move them alike.
bool has_like_rows(const Array& got, std::int64_t rows) {
  const std::int64_t columns = got.shape().back();
  double likeness = 0;
  for (std::int64_t first = columns; first < rows * columns; first += columns) {
    double across = 0, own = 0, previous = 0;
    for (std::int64_t i = first; i < first + columns; ++i) {
      const double x = got.format().to_double(got[i]), y = got.format().to_double(got[i - columns]);
      if (!std::isfinite(x + y)) continue;
      across += x * y;
      own += x * x;
      previous += y * y;
    }
    likeness += own * previous > 0 ? across * across / (own * previous) : 1;
  }
  return !(likeness < static_cast<double>(rows - 1) / 5);
}

}  // namespace

void SlopeTest::add(std::int64_t index, const Expected& expected) {
  const Format& format = got_.format();
  const std::int64_t columns = got_.shape().empty() ? 1 : got_.shape().back();
  if (columns < least_columns || got_.size() < least_rows * columns || index >= most_rows * columns)
    return;
  const double rounded = format.to_double(expected.bits), got = format.to_double(got_[index]);
  const double ulp = format.ulp(rounded);
  const double y = rounded + expected.excess * ulp;
  const double margin = std::copysign(expected.atol - expected.noise + expected.ulps * ulp, y);
  if (!std::isfinite(got) || !(std::abs(y) + std::abs(margin) + expected.noise < format.max()))
    return;

  rows_.resize(std::min(got_.size() / columns, most_rows));
  Row& row = rows_[index / columns];
  row.squares += y * y;
  row.error += y * (got - y);
  ++row.elements;
  // An operand that all rows share is rounded alike for all. `drift` has that, where it is known.
  if (expected.drift == 0) row.shared_noise += y * y * expected.noise * expected.noise;
  for (const int stores : {0, 1}) {
    const double centre = y + stores * expected.drift;
    misfit_[stores] += got != format.round(centre) ? 1 : 0;
    row.beyond[0][stores] += y * (got - format.round(centre + margin));
    row.beyond[1][stores] += y * (format.round(centre - margin) - got);
  }
  const double weight = y * (got - rounded);
  Example& example = examples_[weight > 0 ? 0 : 1];
  if (std::abs(weight) > example.weight) example = {std::abs(weight), index, expected.bits};
}

// The rows' own scatter says how large a slope chance gives, however a row's errors are correlated.
std::optional<SystematicError> SlopeTest::result() const {
  std::vector<Row> rows = rows_;
  std::erase_if(rows, [](const Row& row) {
    return row.elements < least_columns || !std::isnormal(row.squares);
  });
  // A row that is repeated, or scaled by a power of two, is no new evidence.
  const auto mantissa = [](const Row& row) { return std::bit_cast<Bits>(row.squares) << 12; };
  std::ranges::sort(rows, {}, mantissa);
  rows.erase(std::ranges::unique(rows, {}, mantissa).begin(), rows.end());
  if (std::ssize(rows) < least_rows) return std::nullopt;

  const int stores = misfit_[1] < misfit_[0] ? 1 : 0;
  const bool alike = has_like_rows(got_, std::ssize(rows_));
  for (const int side : {0, 1}) {
    const double excess = least_mean(map_to_vector(rows, [&](const Row& row) {
      return (row.beyond[side][stores] - (alike ? std::sqrt(row.shared_noise) : 0)) / row.squares;
    }));
    const Example& example = examples_[side];
    SystematicError found{0, 0, std::ssize(rows), 0, example.index, example.expected};
    for (const Row& row : rows) {
      found.slope += row.error / row.squares / static_cast<double>(found.rows);
      found.elements += row.elements;
    }
    found.allowed = std::max(std::abs(found.slope) - excess, 0.0);
    if (excess > 0 && example.weight > 0) return found;
  }
  return std::nullopt;
}

}  // namespace opsweep
