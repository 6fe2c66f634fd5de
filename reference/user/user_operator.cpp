#include "reference/user/user_operator.hpp"

#include <fmt/core.h>

#include "reference/bound/error_bounded.hpp"
#include "reference/bound/quotient.hpp"
#include "reference/user/user_families.hpp"
#include "reference/user/user_shapes.hpp"

namespace opsweep::reference {
namespace {

// Such an operator may broadcast and be flattened, like a built-in elementwise one.
bool has_no_axes(const ParsedSignature& parsed) {
  return parsed.elementwise &&
         std::ranges::all_of(parsed.tensors, [](const ParsedSignature::Tensor& tensor) {
           return tensor.leading && tensor.axes.empty() && !tensor.dtype;
         });
}

Signature signature_of(const ParsedSignature& parsed, const std::string& source) {
  const bool pointwise = has_no_axes(parsed);
  Signature signature{parsed.name,
                      {"the reference at " + source, "Carried through that formula by its numbers"},
                      {},
                      {},
                      float_dtypes(),
                      user_families(parsed, pointwise)};
  for (const DTypes from : float_dtypes()) {
    for (const DTypes to : float_dtypes()) {
      if (from != to) signature.dtypes.emplace_back(from.input, to.input);
    }
  }
  signature.dtypes.insert(signature.dtypes.end(),
                          {DType::i8, DType::i32, DType::i64, {DType::i8, DType::i32}});
  for (const ParsedSignature::Tensor& tensor : parsed.tensors) {
    const bool input = signature.inputs.size() < parsed.inputs;
    (input ? signature.inputs : signature.outputs).push_back(tensor.name);
    if (!pointwise) signature.axes.push_back(tensor.axes_text());
    if (tensor.dtype) signature.fixed_dtypes[tensor.name] = *tensor.dtype;
  }
  // None is called whole, so that shrinking leaves it at a value which the user listed.
  const double most = std::numeric_limits<double>::max();
  for (const ParsedSignature::Choice& choice : parsed.attributes)
    signature.attributes.push_back({choice.name, false, -most, most, choice.values[0]});
  signature.definition = parsed.text();
  return signature;
}

// Where there are only integers, f64 stands for arithmetic that is exact as far as 2^53.
DType arithmetic_of(const Case& c) {
  if (format_of(c.dtype.input).is_float()) return c.dtype.input;
  const auto is_float = [](const auto& fixed) { return format_of(fixed.second).is_float(); };
  return std::ranges::any_of(c.op->fixed_dtypes, is_float) ? DType::f32 : DType::f64;
}

class UserReference final : public Reference {
 public:
  UserReference(const Evaluator& evaluator, LoopNest nest, const Case& c, const Accuracy& accuracy)
      : evaluator_(evaluator), nest_(std::move(nest)), case_(c), accuracy_(accuracy) {}

  void expect(const Sink& sink, const Array* got) const override {
    std::int64_t first = 0;
    std::vector<Expected> block;
    evaluator_(nest_, case_, got, accuracy_, [&](std::span<const Outcome> outcomes) {
      block.clear();
      for (const Outcome& outcome : outcomes) block.push_back(outcome.expected);
      sink(first, block);
      first += std::ssize(block);
    });
  }

  std::string explain_step(std::int64_t index) const override {
    IntegerQuotient quotient;
    evaluator_(nest_, case_, nullptr, accuracy_, [&](std::span<const Outcome> outcomes) {
      if (index >= 0 && index < std::ssize(outcomes) && outcomes[index].expected.steps == 1)
        quotient = outcomes[index].quotient;
      index -= std::ssize(outcomes);
    });
    if (quotient.divisor == 0) return {};
    const Format& working = compute_format(format_of(arithmetic_of(case_)));
    const auto text = [&](double x) { return decimal(working.dtype, working.from_double(x)); };
    return fmt::format("with a = {} and b = {}, {}", text(quotient.dividend),
                       text(quotient.divisor),
                       explain_quotient(quotient.truncates ? Step::trunc : Step::floor,
                                        quotient.dividend, quotient.divisor, working, accuracy_));
  }

 private:
  const Evaluator& evaluator_;
  LoopNest nest_;
  const Case& case_;
  const Accuracy& accuracy_;
};

class UserOperator final : public Operator {
 public:
  UserOperator(ParsedSignature parsed, const std::string& source, Evaluator evaluator)
      : Operator(signature_of(parsed, source)),
        parsed_(std::move(parsed)),
        evaluator_(std::move(evaluator)) {}

  Overrides draw(Overrides overrides, int kind, Random& random) const override {
    for (const ParsedSignature::Choice& choice : parsed_.attributes)
      overrides.attributes.emplace(choice.name, random.pick(choice.values));
    std::map<int, Shape> known = overrides.shapes;
    if (is_pointwise() && !known.empty()) {
      Shapes given;
      for (const auto& [input, shape] : known) given.push_back(shape);
      known = {{0, broadcast_space(given).extents}};
    }
    ShapeRule rule(parsed_, known, overrides.attributes);
    rule.draw(kind, random);
    for (int input = 0; input < std::ssize(inputs); ++input)
      overrides.shapes.emplace(input, rule.shape(input));
    return overrides;
  }

  Shapes conform(const Shapes& shapes, const Attributes& given) const override {
    if (is_pointwise()) return shapes;
    const ShapeRule rule(parsed_, by_input(shapes), given, true);
    Shapes result;
    for (std::size_t input = 0; input < shapes.size(); ++input) result.push_back(rule.shape(input));
    return result;
  }

  std::unique_ptr<Reference> reference(const Case& c, int output,
                                       const Accuracy& accuracy) const override {
    const IterationSpace space = c.space();
    IterationSpace::Axes loop = space.outputs.back();
    if (!parsed_.elementwise) {
      loop.clear();
      for (int axis = 0; axis < std::ssize(space.extents) - std::ssize(space.row); ++axis)
        loop.push_back(axis);
    }
    LoopNest nest{space.shape(loop),
                  {},
                  {},
                  static_cast<std::int32_t>(inputs.size()),
                  output,
                  static_cast<std::int32_t>(arithmetic_of(c))};
    const bool leads = std::ranges::any_of(parsed_.tensors, &ParsedSignature::Tensor::leading);
    for (const ParsedSignature::Tensor& tensor : parsed_.tensors) {
      const std::size_t i = nest.tensors.size();
      const IterationSpace::Axes& own =
          i < inputs.size() ? space.inputs[i] : space.outputs[i - inputs.size()];
      const Shape full = space.shape(own);
      const auto own_rank = parsed_.elementwise ? 0 : std::ssize(tensor.axes);
      nest.tensors.push_back({tensor.name,
                              static_cast<std::int32_t>(dtype_of(i, c.dtype)),
                              space.strides_along(own, loop),
                              {full.end() - own_rank, full.end()},
                              !tensor.leading && leads && !parsed_.elementwise ? 1 : 0});
    }
    for (const Attribute& each : attributes)
      nest.attributes.push_back(space.attributes.at(each.name));
    return std::make_unique<UserReference>(evaluator_, std::move(nest), c, accuracy);
  }

 private:
  static std::map<int, Shape> by_input(const Shapes& shapes) {
    std::map<int, Shape> all;
    for (const Shape& shape : shapes) all.emplace(all.size(), shape);
    return all;
  }

  IterationSpace make_space(const Shapes& shapes, const Attributes& given) const override {
    if (!is_pointwise()) return ShapeRule(parsed_, by_input(shapes), given).space();
    const IterationSpace operands = broadcast_space(shapes);
    IterationSpace space = ShapeRule(parsed_, {{0, operands.extents}}, given).space();
    space.inputs = operands.inputs;
    return space;
  }

  ParsedSignature parsed_;
  Evaluator evaluator_;
};

}  // namespace

std::unique_ptr<const Operator> user_operator(std::string_view signature,
                                              std::string_view parameters,
                                              const std::string& source, Evaluator evaluator) {
  return std::make_unique<UserOperator>(ParsedSignature(signature, parameters), source,
                                        std::move(evaluator));
}

}  // namespace opsweep::reference
