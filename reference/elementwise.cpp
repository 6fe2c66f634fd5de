#include "reference/elementwise.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "reference/elementwise_reference.hpp"
#include "reference/families.hpp"

namespace opsweep::reference {
namespace {

std::vector<DType> dtypes(bool integers) {
  std::vector<DType> all{DType::f16, DType::bf16, DType::f32, DType::f64};
  if (integers) all.insert(all.end(), {DType::i32, DType::i64});
  return all;
}

class Elementwise final : public Operator {
 public:
  Elementwise(Signature signature, std::vector<OutputRules> rules)
      : Operator(std::move(signature)), rules_(std::move(rules)) {}

  Frame frame(const Shapes& shapes) const override {
    if (shapes.size() != inputs.size()) {
      throw BadInput(fmt::format("{} takes {} ({}), not {}", name,
                                 counted(std::ssize(inputs), "input"), join(inputs, ", "),
                                 shapes.size()));
    }
    Frame frame = broadcast_frame({shapes.begin() + first_operand, shapes.end()});
    const Frame::Axes whole = broadcast_frame({frame.extents}).inputs[0];
    if (first_operand == 0) {
      frame.outputs = {whole};
      return frame;
    }
    if (shapes[0] != frame.extents) {
      throw BadInput(fmt::format("{}: dy must have the shape of a and b broadcast, {}, not {}",
                                 name, bracketed(frame.extents), bracketed(shapes[0])));
    }
    frame.outputs = frame.inputs;
    frame.inputs.insert(frame.inputs.begin(), whole);
    return frame;
  }

  std::unique_ptr<Reference> reference(const Arrays& arrays, int output,
                                       const Accuracy& accuracy) const override {
    return elementwise_reference(rules_[output], frame(shapes_of(arrays)), arrays, output,
                                 accuracy);
  }

 private:
  std::vector<OutputRules> rules_;
};

}  // namespace

std::unique_ptr<const Operator> define(const Unary& op) {
  return std::make_unique<Elementwise>(
      Signature{op.name, op.meaning, {"x"}, {"y"}, dtypes(false), op.families},
      std::vector<OutputRules>{{.real = op.y}});
}

std::unique_ptr<const Operator> define(const Binary& op) {
  return std::make_unique<Elementwise>(
      Signature{op.name, op.meaning, {"a", "b"}, {"y"}, dtypes(op.whole != nullptr), op.families},
      std::vector<OutputRules>{{.real = op.y, .whole = op.whole, .step = op.step}});
}

std::unique_ptr<const Operator> define(const BinaryGradient& op) {
  std::vector<Family> families;
  for (const Family& family : op.families) families.push_back(with_upstream_gradient(family));
  return std::make_unique<Elementwise>(
      Signature{op.name, op.meaning, {"dy", "a", "b"}, {"da", "db"}, dtypes(false), families, 1},
      std::vector<OutputRules>{
          {.real = op.da, .gradient = true, .forward_is_nan = op.forward_is_nan},
          {.real = op.db, .gradient = true, .forward_is_nan = op.forward_is_nan, .step = op.step}});
}

}  // namespace opsweep::reference
