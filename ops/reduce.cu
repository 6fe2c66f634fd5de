// Sums, maxima and running sums along an axis, and top-k accuracy.

#include "rows.cuh"

namespace {

using ops::Line;
using ops::Row;
using ops::row_sum;
using ops::Wide;
using std::int64_t;

template <class T>
__device__ void mean(const Row& row, Line<T> x, Line<T> y) {
  const Wide<T> sum = ops::sum_of(row, x);
  if (row.leads()) y.set(0, sum / static_cast<Wide<T>>(row.terms));
}

template <class T>
__device__ void reduce_max(const Row& row, Line<T> x, Line<T> y) {
  using W = Wide<T>;
  const auto larger = [](W a, W b) { return ops::displaces(b, a) ? b : a; };
  W best = -INFINITY;
  row.each([&](int64_t i) { best = larger(best, x[i]); });
  best = row.reduce(best, larger);
  if (row.leads()) y.set(0, best);
}

template <class T>
__device__ void argmax(const Row& row, Line<T> x, Line<T> /*holds indices, not T*/) {
  struct Candidate {
    Wide<T> value;
    int64_t index;
  };
  // In a row of -inf nothing displaces these, and lane 0 wins the tie.
  Candidate best{-INFINITY, row.lane};
  row.each([&](int64_t i) {
    if (ops::displaces(x[i], best.value)) best = {x[i], i};
  });
  best = row.reduce(best, [](Candidate a, Candidate b) {
    const Candidate earlier = a.index < b.index ? a : b;
    const Candidate later = a.index < b.index ? b : a;
    return ops::displaces(later.value, earlier.value) ? later : earlier;
  });
  if (row.leads()) row.line<int64_t>(1).set(0, best.index);
}

// Scans as many elements at a time as the team has lanes, and carries their total on.
template <class T>
__device__ void cumsum(const Row& row, Line<T> x, Line<T> y) {
  Wide<T> carry = 0;
#pragma unroll 1
  for (int64_t first = 0; first < row.rows.length; first += row.lanes) {
    const int64_t i = first + row.lane;
    const ops::Scanned<Wide<T>> sums = row.scan(i < row.terms ? x[i] : 0);
    if (i < row.terms) y.set(i, carry + sums.prefix);
    carry += sums.total;
  }
}

template <class T>
void accuracy(const opsweep::Call& call) {
  const ops::Rows rows({call.input(0), call.input(1)}, 1);
  const auto k = call.attr<int64_t>("k");
  auto* hits = ops::scratch<double>(call, rows.nest.count);  // a float stops counting at 2^24 rows
  ops::for_each_row(call, rows, [=] __device__(const Row& row) {
    const auto scores = row.line<T>(0);
    const Wide<T> own = row.active ? scores[row.line<int64_t>(1)[0]] : 0;
    const auto above = row.sum<int64_t>([&](int64_t i) { return scores[i] > own ? 1 : 0; });
    if (row.leads()) hits[row.index] = above < k ? 1 : 0;
  });
  ops::mean_of_rows(call, rows, hits, call.output(0).data<float>());
}

}  // namespace

OPS_ROW_OPERATOR("sum", row_sum).depth(ops::team_depth).deterministic();
OPS_ROW_OPERATOR("mean", mean).depth(ops::team_depth);
OPS_ROW_OPERATOR("reduce_max", reduce_max);
OPS_ROW_OPERATOR("argmax", argmax);
OPS_ROW_OPERATOR("cumsum", cumsum).depth(ops::team_depth);
OPS_ROWS("accuracy", accuracy);
