#include "reference/graph/graph_reference.hpp"

#include <variant>

#include "reference/graph/expectations.hpp"

namespace opsweep::reference::graph {

using AnyPasses = std::variant<Passes<double>, Passes<Quad>>;

namespace {

// All of an accuracy that the evaluator reads.
auto assumed_of(const Accuracy& a) {
  constexpr std::int64_t some_length = 4099;
  return std::tuple(a.sums, a.accumulator, a.multiplier ? a.multiplier->name : nullptr,
                    a.depth ? a.depth(some_length) : -1, a.exact_quotient, a.either_step,
                    a.flushes_subnormals, a.any_tie_order, a.fast_math);
}

bool needs_quad(const Case& c, const Accuracy& accuracy) {
  return Arithmetic(arithmetic_format(c), accuracy).needs_quad();
}

AnyPasses passes_of(const Graph& graph, const Case& c, const Accuracy& accuracy) {
  if (needs_quad(c, accuracy)) return Passes<Quad>(graph, c, accuracy);
  return Passes<double>(graph, c, accuracy);
}

}  // namespace

class RecentEvaluations::Evaluation {
 public:
  std::shared_ptr<const Graph> graph;
  Arrays inputs;
  decltype(assumed_of(Accuracy())) assumed;
  AnyPasses passes;
};

std::shared_ptr<RecentEvaluations::Evaluation> RecentEvaluations::of(
    const std::shared_ptr<const Graph>& graph, const Case& c, const Accuracy& accuracy) {
  constexpr std::size_t most_kept = 4;  // both tries, of two threads' cases
  const bool keeps = graph->outputs.size() > 1;
  const auto assumed = assumed_of(accuracy);
  if (const std::scoped_lock lock(mutex_); keeps) {
    for (const auto& known : kept_) {
      if (known->graph == graph && known->assumed == assumed && known->inputs == c.inputs)
        return known;
    }
  }
  auto made = std::make_shared<Evaluation>(
      Evaluation{graph, keeps ? c.inputs : Arrays(), assumed, passes_of(*graph, c, accuracy)});
  if (const std::scoped_lock lock(mutex_); keeps) {
    if (kept_.size() == most_kept) kept_.erase(kept_.begin());
    kept_.push_back(made);
  }
  return made;
}

namespace {

class GraphReference final : public Reference {
 public:
  GraphReference(std::shared_ptr<RecentEvaluations::Evaluation> evaluation, const Case& c,
                 int output, const Accuracy& accuracy)
      : evaluation_(std::move(evaluation)),
        output_(output),
        format_(format_of(c.op->dtype_of(c.inputs.size() + output, c.dtype))),
        arith_(arithmetic_format(c), accuracy) {}

  void expect(const Sink& sink, const Array* got) const override { give(nullptr, sink, got); }
  void expect_fast(const Precheck& precheck, const Sink& sink, const Array& got) const override {
    give(&precheck, sink, &got);
  }

 private:
  void give(const Precheck* precheck, const Sink& sink, const Array* got) const {
    std::visit(
        [&](const auto& passes) {
          Expectations(passes, *evaluation_->graph, output_, format_, arith_)
              .give(precheck, sink, got);
        },
        evaluation_->passes);
  }

  std::shared_ptr<RecentEvaluations::Evaluation> evaluation_;
  int output_;
  const Format& format_;
  Arithmetic arith_;
};

// For an output that is just an operator of the catalogue, on exact inputs.
class CatalogueReference final : public Reference {
 public:
  CatalogueReference(Case c, int output, const Accuracy& accuracy)
      : case_(std::move(c)), own_(case_.op->reference(case_, output, accuracy)) {}

  void expect(const Sink& sink, const Array* got) const override { own_->expect(sink, got); }
  void expect_fast(const Precheck& precheck, const Sink& sink, const Array& got) const override {
    own_->expect_fast(precheck, sink, got);
  }
  std::optional<Expected> recompute(Index index) const override { return own_->recompute(index); }
  std::string explain_step(Index index) const override { return own_->explain_step(index); }

 private:
  Case case_;
  std::unique_ptr<Reference> own_;
};

const Node& reshaped(const Graph& graph, int index) {
  const Node* node = &graph.nodes[index];
  while (graph.is_reshape(*node)) node = &graph.nodes[node->operands[0]];
  return *node;
}

// Where each input of this call is one of the case's, or a constant, or moved from those.
std::optional<Case> exact_case(const Graph& graph, const Node& call, const Case& c,
                               const Accuracy& accuracy) {
  const std::vector<int> operands(call.operands.begin() + 1, call.operands.end());
  Case inner{call.callee, call.dtype, {}, call.attributes};
  for (const int operand : operands) {
    const Node* node = &reshaped(graph, operand);
    const bool is_input = node->operation == Operation::input;
    while (node->operation == Operation::view) node = &graph.nodes[node->operands[0]];
    if (node->operation > Operation::constant) return std::nullopt;
    const Array* input = is_input ? &c.inputs[static_cast<std::size_t>(node->numbers[0])] : nullptr;
    if (input == nullptr || input->dtype() != call.dtype) continue;
    // The case outlives its reference, so this shares no ownership.
    inner.inputs.push_back(Array::borrowing(call.dtype, graph.nodes[operand].shape,
                                            {std::shared_ptr<void>(), input->bytes().data()}));
  }
  if (inner.inputs.size() == operands.size()) {
    complete_for_judging(inner);
    return inner;
  }
  Pass pass;
  const auto tensors = evaluate<double>(graph, operands, c, accuracy, pass);
  const Arithmetic arith(format_of(call.dtype), accuracy);
  Context<double> ctx{graph, 0, call, {nullptr}, arith, pass};
  for (const auto& tensor : tensors) ctx.operands.push_back(tensor.get());
  CalledCase called = called_case(ctx);
  return called.is_exact ? std::optional(std::move(called.c)) : std::nullopt;
}

}  // namespace

bool takes_its_branches(const Graph& graph, const Case& c) {
  if (graph.assumptions.empty()) return true;
  graph.require_shapes(shapes_of(c.inputs), c.shared_spec()->outputs);
  return std::visit([](const auto& passes) { return passes.holds; }, passes_of(graph, c, {}));
}

std::unique_ptr<Reference> graph_reference(const std::shared_ptr<const Graph>& graph, const Case& c,
                                           int output, const Accuracy& accuracy,
                                           RecentEvaluations& recent) {
  const Node& last = reshaped(*graph, graph->outputs[output]);
  if (last.operation == Operation::call && graph->assumptions.empty() &&
      DTypes(last.dtype) == c.dtype &&
      c.op->dtype_of(c.inputs.size() + output, c.dtype) == last.dtype) {
    if (std::optional<Case> inner = exact_case(*graph, last, c, accuracy))
      return std::make_unique<CatalogueReference>(std::move(*inner), last.output, accuracy);
  }
  return std::make_unique<GraphReference>(recent.of(graph, c, accuracy), c, output, accuracy);
}

}  // namespace opsweep::reference::graph
