#include "reference/composite.hpp"

#include "reference/shapes/draw.hpp"

namespace opsweep::reference {
namespace {

Signature signature_of(const Composite& op) {
  Signature signature{op.name, op.description, {}, {}, op.dtypes, op.families, 0, op.attributes};
  for (const bool input : {true, false}) {
    for (const Tensor& tensor : input ? op.inputs : op.outputs) {
      (input ? signature.inputs : signature.outputs).push_back(tensor.name);
      signature.axes.push_back(pattern_text(tensor.axes));
      if (tensor.dtype) signature.fixed_dtypes[tensor.name] = *tensor.dtype;
    }
  }
  return signature;
}

// Its bound is never below the accumulator's rounding, which is 29 bits or more above its own.
class CompositeReference final : public Reference {
 public:
  CompositeReference(const Compute& compute, const Case& c, Sizes sizes, int output,
                     const Accuracy& accuracy)
      : compute_(compute),
        case_(c),
        sizes_(std::move(sizes)),
        output_(output),
        arithmetic_(
            format_of(c.dtype.input).is_float() ? format_of(c.dtype.input) : format_of(DType::f32),
            accuracy) {}

  void expect(const Sink& sink, const Array* got) const override { give(nullptr, sink, got); }
  void expect_fast(const Precheck& precheck, const Sink& sink, const Array& got) const override {
    give(&precheck, sink, &got);
  }

 private:
  void give(const Precheck* precheck, const Sink& sink, const Array* got) const {
    if (arithmetic_.needs_quad()) {
      compute_(ReferenceContext<Quad>(case_, sizes_, output_, arithmetic_, sink, got));
    } else {
      const ReferenceContext<double> ctx(case_, sizes_, output_, arithmetic_, sink, got, precheck);
      compute_(ctx);
      ctx.flush();
    }
  }

  const Compute& compute_;
  const Case& case_;
  Sizes sizes_;
  int output_;
  Arithmetic arithmetic_;
};

class CompositeOperator final : public Operator {
 public:
  explicit CompositeOperator(Composite op) : Operator(signature_of(op)), op_(std::move(op)) {}

  Overrides draw(Overrides overrides, int kind, Random& random) const override {
    Sizes sizes(*this, overrides.attributes);
    for (const auto& [input, shape] : overrides.shapes)
      sizes.bind(inputs[input], op_.inputs[input].axes, shape);
    op_.draw(sizes, kind, random);
    apply_rules(sizes);
    for (int input = 0; input < std::ssize(inputs); ++input) {
      if (!overrides.shapes.contains(input))
        overrides.shapes[input] = sizes.shape(op_.inputs[input].axes);
    }
    overrides.attributes = sizes.attributes();
    return overrides;
  }

  Shapes conform(const Shapes& shapes, const Attributes& given) const override {
    const Sizes sizes = sizes_of(shapes, given, true);
    Shapes result;
    for (const Tensor& input : op_.inputs) result.push_back(sizes.shape(input.axes));
    return result;
  }

  std::unique_ptr<Reference> reference(const Case& c, int output,
                                       const Accuracy& accuracy) const override {
    return std::make_unique<CompositeReference>(
        op_.compute, c, sizes_of(shapes_of(c.inputs), c.attributes), output, accuracy);
  }

 private:
  void apply_rules(Sizes& sizes) const {
    sizes.take_usual_attributes();
    if (op_.derive_defaults != nullptr) op_.derive_defaults(sizes);
    sizes.require_attributes();
    if (op_.rules != nullptr) op_.rules(sizes);
  }

  Sizes sizes_of(const Shapes& shapes, const Attributes& given, bool conforming = false) const {
    Sizes sizes(*this, given);
    for (std::size_t i = 0; i < shapes.size(); ++i)
      sizes.bind(inputs[i], op_.inputs[i].axes, shapes[i]);
    if (conforming) sizes.conform();
    apply_rules(sizes);
    return sizes;
  }

  IterationSpace make_space(const Shapes& shapes, const Attributes& given) const override {
    const Sizes sizes = sizes_of(shapes, given);
    const auto first_axes = [&](std::string_view letters) {
      IterationSpace::Axes found;
      for (const char letter : letters) {
        if (const int axis = sizes.first_axis(letter); axis >= 0) found.push_back(axis);
      }
      return found;
    };
    IterationSpace space;
    space.extents = sizes.extents();
    for (const Tensor& input : op_.inputs) {
      const auto number = static_cast<int>(space.inputs.size());
      if (input.indexes != 0)
        space.index_bounds[number] = input.indexes == '2' ? 2 : sizes[input.indexes];
      space.inputs.push_back(sizes.axes(input.axes));
    }
    for (const Tensor& output : op_.outputs) space.outputs.push_back(sizes.axes(output.axes));
    space.attributes = sizes.attributes();
    space.row = first_axes(op_.row);
    space.long_axes = first_axes(op_.long_axes);
    space.batch = sizes.first_axis(op_.batch);
    space.work = 1;
    const Shape loops = op_.loops.empty() ? Shape() : sizes.shape(op_.loops);
    for (const std::int64_t extent : op_.loops.empty() ? space.extents : loops) {
      space.work *= static_cast<double>(extent);
    }
    return space;
  }

  Composite op_;
};

}  // namespace

Registration composite(Composite op) {
  return Registration(std::make_unique<CompositeOperator>(std::move(op)));
}

void draw_any_rows(Sizes& sizes, int kind, Random& random) {
  sizes.choose_rows(draw_shape(kind, random), true);
}

void draw_full_rows(Sizes& sizes, int kind, Random& random) {
  sizes.choose_rows(draw_shape(kind, random), false);
}

void require_full_rows(Sizes& sizes) {
  sizes.require(sizes['N'] > 0, "N, the length of a row, must be at least 1");
}

void draw_elements(Sizes& sizes, int kind, Random& random) {
  sizes.choose_star(draw_shape(kind, random));
}

void draw_matrix(Sizes& sizes, int kind, Random& random, std::int64_t least) {
  Shape shape = draw_shape(kind, random);
  sizes.choose('N', std::max(shape.empty() ? 1 : shape.back(), least));
  if (!shape.empty()) shape.pop_back();
  sizes.choose('M', std::max(element_count(shape), least));
}

}  // namespace opsweep::reference
