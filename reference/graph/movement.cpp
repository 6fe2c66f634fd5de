// The nodes that do no arithmetic: sources, and those that move or select elements.

#include <numeric>

#include "reference/graph/operations.hpp"
#include "reference/graph/rows.hpp"

namespace opsweep::reference::graph {
namespace {

template <class Real>
void copy(Tensor<Real>& to, Index i, const Tensor<Real>& from, Index j) {
  to[i] = from[j];
  if (from.has_more()) to.carry(i, from, j, 1);
}

template <class Real>
void load(const Context<Real>& ctx, const Array& array, Tensor<Real>& result) {
  const Format& format = array.format();
  const bool flushes = ctx.arith.accuracy.flushes_subnormals;
  for (Index i = 0; i < result.size; ++i) {
    const double x = format.value(array[i]);
    result[i] = {x};
    if (!format.is_float()) {
      if (std::abs(x) >= 0x1p53) result[i] = Number<Real>::unbounded();
    } else if (flushes && format.is_subnormal(x)) {
      result[i].error = std::abs(x);
      ctx.add_error(result, i, result[i].error, one_operation, format);
    }
  }
}

// A kernel may work out a constant such as 1 / sqrt(N) in its own way, to 2 ULP. One that a float
// cannot hold, such as 0.1, is taken to be rounded in double too. In a formula, it is exact.
template <class Real>
Number<Real> constant(const Arithmetic& arith, double x) {
  const bool is_held =
      arith.working.round(x) == x && (format_of(DType::f32).round(x) == x || x == std::trunc(x));
  if (arith.u == 0 || is_held || !std::isfinite(x)) return {x};
  if (std::abs(x) > arith.working.max()) return Number<Real>::unbounded();
  return {x, 4 * arith.u * std::abs(x) + arith.tiny};
}

// Where the index may be another, the bound covers every element that it may select.
template <class Real>
void gather(const Context<Real>& ctx, Tensor<Real>& result) {
  const Tensor<Real>&from = ctx.operand(0), &indices = ctx.operand(1);
  const Index length = ctx.shape_of(0).back(), taken = ctx.node.shape.back();
  for (Index i = 0; i < result.size; ++i) {
    const Number<Real>& index = indices[i];
    const double place = index.as_double();
    result[i] = Number<Real>::unbounded();
    if (!index.is_finite() || place < 0 || place >= static_cast<double>(length)) continue;
    const Index first = i / taken * length;
    copy(result, i, from, first + static_cast<Index>(place));
    if (index.error == 0) continue;
    const Number<Real> chosen = result[i];
    const auto last = static_cast<Index>(std::min(place + index.error, length - 1.0));
    for (auto j = static_cast<Index>(std::max(place - index.error, 0.0)); j <= last; ++j) {
      const Number<Real>& other = from[first + j];
      const double reach = std::abs(static_cast<double>(other.value - chosen.value)) + other.error;
      result[i].error = reach < infinity ? std::max(result[i].error, reach) : infinity;
      result.add_step(i, from.step(first + j));
    }
    result.add_step(i, indices.step(i));
    ctx.add_error(result, i, result[i].error - chosen.error, narrowing, ctx.arith.working);
  }
}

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
    copy(result, i, line.tensor, line.first + best);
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
      copy(result, i, line.tensor, line.first + k);
      if (end - start == 1 || !result[i].is_finite()) continue;
      if (!line.tensor.steps.empty()) result.add_step(i, several_steps);
      const double own = std::exchange(result[i].error, widest);
      ctx.add_error(result, i, widest - own, one_operation, ctx.arith.working);
    }
  }
}

}  // namespace

template <class Real>
Tensor<Real> source(const Context<Real>& ctx, const Arrays& inputs) {
  const Node& node = ctx.node;
  Tensor<Real> result = ctx.blank();
  if (node.operation == Operation::input) {
    load(ctx, inputs[static_cast<std::size_t>(node.numbers[0])], result);
    return result;
  }
  for (Index i = 0; i < result.size; ++i) {
    result[i] = node.operation == Operation::constant ? constant<Real>(ctx.arith, node.numbers[i])
                : node.operation == Operation::iota   ? Number<Real>{static_cast<double>(i)}
                                                      : Number<Real>::unbounded();
    ctx.add_error(result, i, result[i].error, one_operation, ctx.arith.working);
  }
  return result;
}

template <class Real>
Tensor<Real> moved(const Context<Real>& ctx) {
  const Node& node = ctx.node;
  const Tensor<Real>& from = ctx.operand(0);
  Tensor<Real> result = ctx.blank();
  if (node.operation == Operation::gather) {
    gather(ctx, result);
  } else if (node.operation == Operation::view) {
    Rows<1>(node.shape, {node.strides}).each([&](Index i, const auto& at) {
      copy(result, i, from, node.offset + at[0]);
    });
  } else {
    for (Index i = 0; i < result.size; ++i) copy(result, i, from, i);
    Rows<1>(ctx.shape_of(1), {node.strides}).each([&](Index j, const auto& at) {
      const Index i = node.offset + at[0];
      if (!result.samples.empty()) result.samples[i] = {};
      if (!result.steps.empty()) result.steps[i] = 0;
      copy(result, i, ctx.operand(1), j);
    });
  }
  return result;
}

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

template Tensor<double> source(const Context<double>& ctx, const Arrays& inputs);
template Tensor<Quad> source(const Context<Quad>& ctx, const Arrays& inputs);
OPSWEEP_GRAPH_RULE(moved);
OPSWEEP_GRAPH_RULE(ordered);

}  // namespace opsweep::reference::graph
