#include "reference/user/user_operator.hpp"

#include <fmt/core.h>

#include "reference/bound/quotient.hpp"
#include "reference/user/step_counter.hpp"
#include "reference/user/user_families.hpp"
#include "reference/user/user_shapes.hpp"

namespace opsweep::reference {
namespace {

// Such an operator may broadcast and be flattened, like a built-in elementwise one.
bool has_no_axes(const UserSignature& parsed) {
  return parsed.elementwise &&
         std::ranges::all_of(parsed.tensors, [](const UserSignature::Tensor& tensor) {
           return tensor.leading && tensor.axes.empty() && !tensor.dtype;
         });
}

Signature signature_of(const UserSignature& parsed, const std::string& source) {
  const bool pointwise = has_no_axes(parsed);
  std::vector<DTypes> dtypes = float_dtypes();
  for (const DTypes pair : float_conversions()) dtypes.push_back(pair);
  dtypes.insert(dtypes.end(), {DType::i8, DType::i32, DType::i64, {DType::i8, DType::i32}});
  Signature signature = parsed.described(
      {"the reference at " + source, "Carried through that formula by its numbers"}, dtypes,
      user_families(parsed, pointwise));
  if (pointwise) signature.axes.clear();
  signature.definition = parsed.text();
  return signature;
}

// The float dtype that the bounds assume. With only integers it is f64, which is exact up to 2^53.
DType arithmetic_of(const Case& c) {
  if (format_of(c.dtype.input).is_float()) return c.dtype.input;
  const auto is_float = [](const auto& fixed) { return format_of(fixed.second).is_float(); };
  return std::ranges::any_of(c.op->fixed_dtypes, is_float) ? DType::f32 : DType::f64;
}

class UserReference final : public Reference {
 public:
  UserReference(const Evaluator& evaluator, LoopNest nest, const Case& c, Accuracy accuracy)
      : evaluator_(evaluator), nest_(std::move(nest)), case_(c), accuracy_(std::move(accuracy)) {}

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
  const Accuracy accuracy_;
};

class UserOperator final : public Operator, public StepCounter {
 public:
  UserOperator(UserSignature parsed, const std::string& source, Evaluator evaluator)
      : Operator(signature_of(parsed, source)),
        parsed_(std::move(parsed)),
        evaluator_(std::move(evaluator)) {}

  Overrides draw(Overrides overrides, int kind, Random& random) const override {
    for (const Attribute& each : attributes)
      overrides.attributes.emplace(each.name, random.pick(parsed_.choices.at(each.name)));
    Sizes sizes(parsed_, overrides.attributes);
    if (!is_pointwise()) {
      sizes.bind(overrides.shapes);
    } else if (!overrides.shapes.empty()) {
      sizes.leading = broadcast_of(overrides);
    }
    draw_user_sizes(parsed_, sizes, kind, random);
    return sizes.completed(std::move(overrides));
  }

  Shapes conform(const Shapes& shapes, const Attributes& given) const override {
    return is_pointwise() ? shapes : sizes_of(shapes, given, true).input_shapes();
  }

  std::unique_ptr<Reference> reference(const Case& c, int output,
                                       const Accuracy& accuracy) const override {
    Accuracy own = accuracy;
    if (parsed_.elementwise) own.sums = SumModel::worst_case;  // its sums are short
    return std::make_unique<UserReference>(evaluator_, nest_of(c, output), c, std::move(own));
  }

  // The formula runs once for each output.
  std::int64_t steps_for(const Case& c) const override {
    Accuracy accuracy;
    accuracy.sums = SumModel::ideal;
    std::int64_t steps = 0;
    if (!evaluator_) return steps;
    evaluator_(nest_of(c, 0), c, nullptr, accuracy, [&](std::span<const Outcome> outcomes) {
      if (!outcomes.empty()) steps = outcomes.back().steps_so_far;
    });
    return steps * std::ssize(outputs);
  }

 private:
  LoopNest nest_of(const Case& c, int output) const {
    const auto spec = c.shared_spec();
    const IterationSpace& space = spec->space;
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
    const bool shares = parsed_.has_leading() && !parsed_.elementwise;
    for (const UserSignature::Tensor& tensor : parsed_.tensors) {
      const std::size_t i = nest.tensors.size();
      const IterationSpace::Axes& own =
          i < inputs.size() ? space.inputs[i] : space.outputs[i - inputs.size()];
      const Shape full = space.shape(own);
      const auto own_rank = parsed_.elementwise ? 0 : std::ssize(tensor.axes);
      nest.tensors.push_back({tensor.name,
                              static_cast<std::int32_t>(dtype_of(i, c.dtype)),
                              space.strides_along(own, loop),
                              {full.end() - own_rank, full.end()},
                              !tensor.leading && shares ? 1 : 0});
    }
    for (const Attribute& each : attributes)
      nest.attributes.push_back(space.attributes.at(each.name));
    return nest;
  }

  Sizes sizes_of(const Shapes& shapes, const Attributes& given, bool conforming = false) const {
    Sizes sizes(parsed_, given);
    sizes.take_usual_attributes();
    sizes.bind(shapes, conforming);
    return sizes;
  }

  IterationSpace make_space(const Shapes& shapes, const Attributes& given) const override {
    if (!is_pointwise()) return user_space(parsed_, sizes_of(shapes, given));
    const IterationSpace operands = broadcast_space(shapes);
    IterationSpace space = user_space(parsed_, sizes_of(Shapes(1, operands.extents), given));
    space.inputs = operands.inputs;
    return space;
  }

  UserSignature parsed_;
  Evaluator evaluator_;
};

}  // namespace

std::unique_ptr<const Operator> user_operator(std::string_view signature,
                                              std::string_view parameters,
                                              const std::string& source, Evaluator evaluator) {
  return std::make_unique<UserOperator>(UserSignature(signature, parameters), source,
                                        std::move(evaluator));
}

}  // namespace opsweep::reference
