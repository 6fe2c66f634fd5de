// The greatest element of each row, and each row in order. Rounding may swap elements that are
// close.

#include <numeric>
#include <utility>

#include "reference/graph/operations.hpp"

namespace opsweep::reference::graph {
namespace {

// One row of an operand.
template <class Real>
struct Line {
  const Tensor<Real>& tensor;
  Index first, length;

  const Number<Real>& operator[](Index k) const { return tensor[first + k]; }

  bool is_unbounded() const {
    for (Index k = 0; k < length; ++k) {
      if ((*this)[k].is_unbounded()) return true;
    }
    return length == 0;
  }

  // A NaN is greater than any number, as in PyTorch.
  bool precedes(Index a, Index b) const {
    return (*this)[a].value < (*this)[b].value || ((*this)[b].is_nan() && !(*this)[a].is_nan());
  }

  double gap(Index a, Index b) const {
    const Real &x = (*this)[a].value, &y = (*this)[b].value;
    return x == y ? 0 : std::abs(static_cast<double>(x - y));
  }

  // Whether a kernel may put these two in either order.
  bool may_swap(Index a, Index b, const Accuracy& accuracy) const {
    const double error = (*this)[a].error + (*this)[b].error;
    return (error > 0 || accuracy.any_tie_order) && gap(a, b) <= error;
  }
};

template <class Real>
void greatest(const Context<Real>& ctx, const Line<Real>& line, Tensor<Real>& result, Index i) {
  Index best = 0;
  for (Index k = 1; k < line.length; ++k) best = line.precedes(best, k) ? k : best;
  std::vector<Index> rivals;
  for (Index k = 0; k < line.length; ++k) {
    if (k != best && line.may_swap(k, best, ctx.arith.accuracy)) rivals.push_back(k);
  }
  const bool gives_value = ctx.node.operation == Operation::max;
  if (gives_value) {
    result.copy(i, line.tensor, line.first + best);
  } else {
    result[i] = {static_cast<double>(best)};
    if (!rivals.empty()) result.add_step(i, line.tensor.step(line.first + best));
  }
  const double before = result[i].error;
  for (const Index k : rivals) {
    result.add_step(i, line.tensor.step(line.first + k));
    if (gives_value) {
      result[i].error = std::max(result[i].error, line[k].error - line.gap(k, best));
    } else if (rivals.size() == 1) {
      return ctx.add_step(result, i, Real(static_cast<double>(k)));
    } else {
      result[i].error = std::max(result[i].error, static_cast<double>(std::abs(k - best)));
    }
  }
  if (!gives_value && rivals.size() > 1) {
    rivals.push_back(best);
    result.add_step(i, ctx.pass.add_tie(std::move(rivals)));
  }
  ctx.add_error(result, i, result[i].error - before, one_operation, ctx.arith.working);
}

// With ties in their order. The k-th least element moves no further than any element does,
// and than any in its group: a run of elements that are within reach of their neighbours.
template <class Real>
void sorted(const Context<Real>& ctx, const Line<Real>& line, Tensor<Real>& result) {
  std::vector<Index> order(line.length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    return ctx.node.descending ? line.precedes(b, a) : line.precedes(a, b);
  });
  double widest = 0;
  for (const Index k : order) widest = std::max(widest, line[k].error);
  const auto touches = [&](Index place) {
    const double gap = line.gap(order[place - 1], order[place]);
    const bool ties_are_free = ctx.node.unspecified || ctx.arith.accuracy.any_tie_order;
    if (line[order[place - 1]].is_nan() && line[order[place]].is_nan()) return ties_are_free;
    return (widest > 0 || ties_are_free) && gap <= 2 * widest;
  };
  for (Index start = 0, end = 0; start < line.length; start = end) {
    for (end = start + 1; end < line.length && touches(end);) ++end;
    const auto [least, most] = std::minmax_element(order.begin() + start, order.begin() + end);
    const bool is_tie = end - start > 1 && ctx.node.operation == Operation::argsort;
    const StepId tie = is_tie ? ctx.pass.add_tie({order.begin() + start, order.begin() + end}) : 0;
    for (Index place = start; place < end; ++place) {
      const Index i = line.first + place, k = order[place];
      if (ctx.node.operation == Operation::argsort) {
        result[i] = {static_cast<double>(k), static_cast<double>(std::max(*most - k, k - *least))};
        result.add_step(i, tie);
        continue;
      }
      result.copy(i, line.tensor, line.first + k);
      if (end - start == 1 || !result[i].is_finite()) continue;
      if (!line.tensor.steps.empty()) result.add_step(i, several_steps);
      const double own = std::exchange(result[i].error, widest);
      ctx.add_error(result, i, widest - own, one_operation, ctx.arith.working);
    }
  }
}

}  // namespace

template <class Real>
Tensor<Real> ordered(const Context<Real>& ctx) {
  const Index length = ctx.shape_of(0).back(), results = ctx.node.shape.back();
  const bool sorts = ctx.node.operation >= Operation::sort;
  Tensor<Real> result = ctx.blank();
  for (Index first = 0; first < result.size; first += results) {
    const Line<Real> line{ctx.operand(0), first / results * length, length};
    if (line.is_unbounded()) {
      for (Index i = first; i < first + results; ++i) result[i] = Number<Real>::unbounded();
    } else {
      sorts ? sorted(ctx, line, result) : greatest(ctx, line, result, first);
    }
  }
  return result;
}

OPSWEEP_GRAPH_RULE(ordered);

}  // namespace opsweep::reference::graph
