#include "reference/composite.hpp"

#include "core/given_shapes.hpp"
#include "reference/families/hard_values.hpp"

namespace opsweep::reference {
namespace {

// It needs no MPFR: a bound is never below the accumulator's rounding, which is at least 29 bits
// above the reference's own.
class CompositeReference final : public Reference {
 public:
  CompositeReference(const Compute& compute, const Case& c, std::shared_ptr<const Sizes> sizes,
                     int output, const Accuracy& accuracy)
      : compute_(compute),
        case_(c),
        sizes_(std::move(sizes)),
        output_(output),
        arithmetic_(
            format_of(c.dtype.input).is_float() ? format_of(c.dtype.input) : format_of(DType::f32),
            accuracy) {}

  void follow(const Arrays& outputs) override { outputs_ = &outputs; }
  void expect(const Sink& sink, const Array* got) const override { give(nullptr, sink, got); }
  void expect_fast(const Precheck& precheck, const Sink& sink, const Array& got) const override {
    give(&precheck, sink, &got);
  }

 private:
  void give(const Precheck* precheck, const Sink& sink, const Array* got) const {
    if (arithmetic_.needs_quad()) {
      compute_(ReferenceContext<Quad>(case_, *sizes_, output_, arithmetic_, sink, got, outputs_));
    } else {
      const ReferenceContext<double> ctx(case_, *sizes_, output_, arithmetic_, sink, got, outputs_,
                                         precheck);
      compute_(ctx);
      ctx.flush();
    }
  }

  const Compute& compute_;
  const Case& case_;
  std::shared_ptr<const Sizes> sizes_;
  int output_;
  Arithmetic arithmetic_;
  const Arrays* outputs_ = nullptr;
};

class CompositeOperator final : public Operator {
 public:
  CompositeOperator(Composite op, ParsedSignature parsed)
      : Operator(parsed.described(op.description, op.dtypes, op.families)),
        op_(std::move(op)),
        parsed_(std::move(parsed)) {
    const auto& first = *std::ranges::find_if(
        parsed_.tensors, [](const auto& tensor) { return tensor.leading || !tensor.axes.empty(); });
    AxisNames all(first.leading ? 1 : 0, "...");
    for (const SizeExpression& axis : first.axes) all.push_back(axis.text());
    row_ = places_of(op_.row.value_or(AxisNames(first.axes.empty() ? 0 : 1, all.back())));
    long_axes_ = places_of(op_.long_axes.value_or(all));
    batch_ = places_of(op_.batch.value_or(AxisNames{all[0]}));
    model_sizes = op_.model_sizes;
  }

  Overrides draw(Overrides overrides, int kind, Random& random) const override {
    for (auto& [input, shape] : overrides.shapes)
      shape = fold_batch(*this, input, std::move(shape));
    Sizes sizes(parsed_, std::move(overrides.attributes));
    sizes.bind(overrides.shapes);
    op_.draw(sizes, kind, random);
    apply_rules(sizes);
    return sizes.completed({std::move(overrides.shapes), {}});
  }

  Shapes conform(const Shapes& shapes, const Attributes& given) const override {
    return sizes_of(shapes, given, true).input_shapes();
  }

  std::unique_ptr<Reference> reference(const Case& c, int output,
                                       const Accuracy& accuracy) const override {
    return std::make_unique<CompositeReference>(
        op_.compute, c, std::static_pointer_cast<const Sizes>(c.shared_spec()->space.solved),
        output, accuracy);
  }

 private:
  static constexpr int first_leading = -1;

  // In the signature's `axes`.
  std::vector<int> places_of(const AxisNames& names) const {
    std::vector<int> places;
    for (const std::string& axis : names) {
      const auto found = std::ranges::find(parsed_.axes, axis);
      if (axis != "..." && found == parsed_.axes.end())
        throw std::logic_error(name + " has no axis " + axis);
      places.push_back(axis == "..." ? first_leading
                                     : static_cast<int>(found - parsed_.axes.begin()));
    }
    return places;
  }

  void apply_rules(Sizes& sizes) const {
    sizes.take_usual_attributes();
    if (op_.derive_defaults != nullptr) op_.derive_defaults(sizes);
    for (const Attribute& each : attributes) {
      if (!sizes.known().attributes.contains(each.name)) sizes.refuse(each.name + " must be given");
    }
    if (op_.rules != nullptr) op_.rules(sizes);
  }

  Sizes sizes_of(const Shapes& shapes, const Attributes& given, bool conforming = false) const {
    Sizes sizes(parsed_, given);
    sizes.bind(shapes, conforming);
    apply_rules(sizes);
    return sizes;
  }

  IterationSpace make_space(const Shapes& shapes, const Attributes& given) const override {
    const auto solved = std::make_shared<const Sizes>(sizes_of(shapes, given));
    const Sizes& sizes = *solved;
    IterationSpace space = sizes.space();
    space.solved = solved;
    const auto others = static_cast<int>(space.extents.size() - parsed_.axes.size());
    const auto axis_at = [&](int place) {
      return place != first_leading ? others + place : others > 0 ? 0 : -1;
    };
    for (const int place : row_) space.row.push_back(axis_at(place));
    space.long_axes.reserve(long_axes_.size());
    for (const int place : long_axes_) {
      if (axis_at(place) >= 0) space.long_axes.push_back(axis_at(place));
    }
    if (!batch_.empty()) space.batch = axis_at(batch_[0]);
    space.overhead = op_.overhead != nullptr ? op_.overhead(sizes) : 0;
    space.work = space.overhead + (op_.work != nullptr ? op_.work(sizes) : volume(space.extents));
    if (op_.relate_axes != nullptr) op_.relate_axes(sizes, space);
    return space;
  }

  Composite op_;
  ParsedSignature parsed_;
  std::vector<int> row_, long_axes_, batch_;
};

}  // namespace

Registration composite(Composite op) {
  ParsedSignature parsed(op.signature);
  parsed.attributes = op.attributes;
  parsed.least_size = 0;
  if (op.adds_hard_values) op.families = with_hard_values(std::move(op.families), parsed);
  return Registration(std::make_unique<CompositeOperator>(std::move(op), std::move(parsed)));
}

void require_full_rows(Sizes& sizes) {
  sizes.require(sizes['N'] > 0, "N, the length of a row, must be at least 1");
}

void require_full_matrix(Sizes& sizes) {
  sizes.require(sizes['M'] > 0 && sizes['N'] > 0, "M and N must be at least 1");
}

double product_of(const Sizes& sizes, std::string_view letters) {
  double product = 1;
  for (const char letter : letters) product *= static_cast<double>(sizes[letter]);
  return product;
}

}  // namespace opsweep::reference
