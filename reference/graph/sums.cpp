// Sums along an axis. SumBound gives the cost of their additions, and tensor.hpp that of their
// terms' errors.

#include "core/containers.hpp"
#include "reference/bound/exponentials.hpp"
#include "reference/graph/operations.hpp"

namespace opsweep::reference::graph {
namespace {

// The other ways in which kernels compute a sum, as its place in the graph suggests them.
struct SumTraits {
  SumTraits(const Graph& graph, int index) {
    const Node& terms = beneath(graph, graph.nodes[index].operands.back());
    exponentials = terms.operation == Operation::exp;
    if (terms.operation == Operation::multiply && terms.operands[0] == terms.operands[1]) {
      const Node& base = beneath(graph, terms.operands[0]);
      const auto is_mean = [&](int operand) {
        const Node& node = beneath(graph, operand);
        return is_scaling(node) && beneath(graph, node.operands[0]).operation == Operation::sum;
      };
      deviations = base.operation == Operation::add && std::ranges::any_of(base.operands, is_mean);
    }
    scaled = std::ranges::any_of(graph.nodes, [&](const Node& node) {
      return is_scaling(node) && std::ranges::any_of(node.operands, [&](int operand) {
               return &beneath(graph, operand) == &graph.nodes[index];
             });
    });
  }

  bool scaled = false;        // a kernel may scale each term instead, at 4 u for a division
  bool exponentials = false;  // it may rescale the sum as the maximum rises
  bool deviations = false;    // squared ones from a mean, which it may take by Welford's recurrence

 private:
  static bool is_scaling(const Node& node) {
    return node.operation == Operation::multiply || node.operation == Operation::divide;
  }

  static const Node& beneath(const Graph& graph, int index) {
    const Node* node = &graph.nodes[index];
    while (node->operation == Operation::cast || node->operation == Operation::view ||
           node->only_as_output)
      node = &graph.nodes[node->operands[0]];
    return *node;
  }
};

// One sum, which can be read after each term.
template <class Real>
class RunningSum {
 public:
  RunningSum(const Context<Real>& ctx, const Arithmetic& arith, const SumTraits& traits)
      : ctx_(ctx), traits_(traits), own_(arith) {}

  void add(const Tensor<Real>& terms, Index j) {
    const Number<Real>& x = terms[j];
    if (!x.is_finite()) [[unlikely]] {
      // Kahan's summation gives NaN for an infinite term, and other methods give an infinity.
      (x.is_nan() ? has_nan_ : own_.unbounded) = true;
      return;
    }
    own_.add({x.value, 0, own_.arith});
    linear_ += x.error;
    if (!terms.has_more()) {
      if (!ctx_.pass.takes_samples) squares_ += x.error * x.error;
      return;
    }
    step_ = joined(step_, terms.step(j));
    const double spread =
        terms.samples.empty() ? x.error : terms.samples[j].root_mean_square(x.error);
    squares_ += spread * spread;
    if (!terms.samples.empty()) samples_.add(terms.samples[j], 1);
  }

  // A term that a kernel may add here, or may not.
  void add_doubt(const Number<Real>& x, StepId step) {
    own_.unbounded = own_.unbounded || !x.is_finite();
    doubtful_ += x.magnitude() + x.error;
    step_ = joined(step_, step);
  }

  void put(Tensor<Real>& result, Index i) const {
    const double own = own_error() + doubtful_;
    if (own_.unbounded || !(own + linear_ < infinity)) {
      result[i] = Number<Real>::unbounded();
      return;
    }
    result[i] = has_nan_ ? Number<Real>{not_a_number} : Number<Real>{own_.value, carried() + own};
    if (has_nan_) return;
    result.add_step(i, step_);
    if (ctx_.pass.takes_samples && linear_ > 0) result.samples_at(i) = samples_;
    ctx_.add_error(result, i, own, additions, ctx_.arith.working);
  }

 private:
  double carried() const {
    if (ctx_.arith.sums == SumModel::worst_case) return linear_;
    if (!ctx_.pass.takes_samples) return std::min(linear_, std::sqrt(squares_));
    return carried_error(linear_, std::sqrt(squares_), samples_.root_mean_square(linear_));
  }

  // Welford's terms are deviations from partial means, whose errors do not cancel as those of one
  // mean do. So they get the worst case once more; see Moments in norm.cpp. For a sum of
  // exponentials, see exponentials.hpp and `probabilities` in softmax.cpp.
  double own_error() const {
    const Arithmetic& arith = *own_.arith;
    if (!ctx_.rounds() || (own_.nonzero <= 1 && linear_ == 0)) return 0;
    const bool may_be_exact = linear_ == 0 && !traits_.scaled;
    double roundings = traits_.scaled ? 4 : 0;
    if (traits_.exponentials && linear_ > 0 && own_.magnitudes > 0)
      roundings += 6 * rescalings() + 11 * (1 + std::abs(std::log(own_.magnitudes)));
    const auto sum = may_be_exact ? own_.result() : own_.never_exact(arith.depth(own_.terms));
    return sum.error + roundings * arith.u * own_.magnitudes + (traits_.deviations ? linear_ : 0);
  }

  double rescalings() const {
    const auto weights = map_to_vector(own_.kept, [](double term) { return Number<double>{term}; });
    const double rises = own_.arith->sums == SumModel::ideal ? ideal_rescalings
                         : own_.keeps_terms                  ? most_rises(weights)
                                                             : infinity;
    return std::min(rises, static_cast<double>(own_.nonzero));
  }

  const Context<Real>& ctx_;
  const SumTraits& traits_;
  SumBound<Real> own_;  // of the exact terms
  double linear_ = 0, squares_ = 0, doubtful_ = 0;
  Samples samples_{};
  StepId step_ = 0;
  bool has_nan_ = false;
};

// An index that may be another leaves its term in doubt at every place within its reach.
template <class Real>
void scatter(const Context<Real>& ctx, const Arithmetic& arith, const SumTraits& traits, Index row,
             Tensor<Real>& result) {
  const Index length = ctx.node.shape.back(), count = ctx.shape_of(1).back();
  const Tensor<Real>&indices = ctx.operand(1), &terms = ctx.operand(2);
  std::vector<RunningSum<Real>> sums(length, {ctx, arith, traits});
  for (Index k = 0; k < length; ++k) sums[k].add(ctx.operand(0), row * length + k);
  for (Index j = row * count; j < (row + 1) * count; ++j) {
    const double place = indices[j].as_double();
    const bool is_valid =
        indices[j].is_finite() && place >= 0 && place < static_cast<double>(length);
    if (is_valid) sums[static_cast<Index>(place)].add(terms, j);
    if (is_valid && indices[j].error == 0) continue;
    const double first = is_valid ? std::max(place - indices[j].error, 0.0) : 0;
    const double last = std::min(is_valid ? place + indices[j].error : infinity, length - 1.0);
    for (auto k = static_cast<Index>(first); k <= static_cast<Index>(last); ++k)
      sums[k].add_doubt(is_valid ? terms[j] : Number<Real>::unbounded(), indices.step(j));
  }
  for (Index k = 0; k < length; ++k) sums[k].put(result, row * length + k);
}

}  // namespace

template <class Real>
Tensor<Real> summed(const Context<Real>& ctx) {
  const SumTraits traits(ctx.graph, ctx.index);
  const Operation operation = ctx.node.operation;
  const Index length = ctx.shape_of(0).back(), results = ctx.node.shape.back();
  Arithmetic arith = ctx.arith;  // with its own allowance of terms to measure
  // To measure after every term would take quadratic time.
  if (operation == Operation::cumsum && arith.sums == SumModel::measured)
    arith.sums = SumModel::worst_case;
  Tensor<Real> result = ctx.blank();
  for (Index row = 0; row * results < result.size; ++row) {
    if (operation == Operation::scatter_add) {
      scatter(ctx, arith, traits, row, result);
      continue;
    }
    RunningSum<Real> sum(ctx, arith, traits);
    for (Index j = row * length; j < (row + 1) * length; ++j) {
      sum.add(ctx.operand(0), j);
      if (operation == Operation::cumsum) sum.put(result, j);
    }
    if (operation == Operation::sum) sum.put(result, row);
  }
  return result;
}

OPSWEEP_GRAPH_RULE(summed);

}  // namespace opsweep::reference::graph
