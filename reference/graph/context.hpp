// What the rule for one node works with: its operands, its arithmetic, and the kind of pass.
#pragma once

#include "reference/graph/graph.hpp"
#include "reference/graph/tensor.hpp"

namespace opsweep::reference::graph {

// What a pass does at a step whose side rounding may change.
enum class Side {
  both,     // widens the bound to cover the other side, and notes the step
  exact,    // takes the side of the exact value
  crossed,  // takes the other side
};

struct Pass {
  Side side = Side::both;
  bool takes_samples = false;

  // Of exact operands, floor(a / b) must be right. This takes the wrong side, to name a wrong_step.
  bool misses_quotients = false;
  bool met_quotient = false;  // set by the pass: there is one to miss

  // Set by the pass: each group of indices whose elements a kernel may put in any order.
  std::vector<std::vector<Index>> ties = {};

  StepId add_tie(std::vector<Index> indices) {
    std::ranges::sort(indices);
    ties.push_back(std::move(indices));
    return first_tie + static_cast<StepId>(ties.size() - 1);
  }
};

// How an error enters the samples.
struct ErrorKind {
  double weight;  // of its bound, so that a sample is about 2.4 standard deviations
  bool may_be_biased;
};

constexpr ErrorKind narrowing{1, false};            // to nearest, in a cast
constexpr ErrorKind one_operation{1, true};         // which may truncate, or approximate
constexpr ErrorKind several_operations{0.5, true};  // a worst case that is seldom half reached
constexpr ErrorKind additions{0.4, true};           // of a sum, whose bound is 6 deviations or more

inline std::uint64_t mixed(std::uint64_t x) {
  x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 29) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

template <class Real>
struct Context {
  const Graph& graph;
  int index;
  const Node& node;
  std::vector<const Tensor<Real>*> operands;
  const Arithmetic& arith;
  Pass& pass;

  const Tensor<Real>& operand(std::size_t k) const { return *operands[k]; }
  const Shape& shape_of(std::size_t k) const { return graph.nodes[node.operands[k]].shape; }
  Tensor<Real> blank() const { return Tensor<Real>(element_count(node.shape)); }
  bool rounds() const { return arith.u > 0; }

  // Puts into element i's samples an error that this node adds, which its bound has already.
  //
  // Values that round to one number of the format share their signs. A bias is the same share of
  // every value, so half of the samples have one sign for the whole node, times that of the value.
  void add_error(Tensor<Real>& result, Index i, double error, ErrorKind kind,
                 const Format& format) const {
    if (!pass.takes_samples || !(error > 0) || !result[i].is_finite()) return;
    const double value = result[i].as_double();
    const std::uint64_t of_node = mixed(index + 1);
    std::uint64_t signs = mixed(of_node + format.from_double(std::abs(value)));
    if (kind.may_be_biased) signs = (signs & 0xff) | of_node << 8;
    const double step = std::copysign(kind.weight * error, value);
    Samples& samples = result.samples_at(i);
    for (int s = 0; s < sample_count; ++s) samples[s] += (signs >> s & 1) != 0 ? step : -step;
  }

  // A kernel may have `other` in place of element i.
  void add_step(Tensor<Real>& result, Index i, const Real& other) const {
    Number<Real>& x = result[i];
    if (pass.side == Side::crossed) x.value = other;
    if (pass.side != Side::both) return;
    const double gap = std::abs(static_cast<double>(other - x.value));
    x.error += gap;
    add_error(result, i, gap, narrowing, arith.working);
    result.add_step(i, static_cast<StepId>(mixed(mixed(index + 1) + i) % (first_tie - 1) + 1));
  }
};

}  // namespace opsweep::reference::graph
