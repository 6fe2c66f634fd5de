// To and from i8, as ONNX's QuantizeLinear and DequantizeLinear with one scale.

#include "reference/composite.hpp"

namespace opsweep::reference::quantize_op {
namespace {

// PyTorch multiplies by 1 / scale, so a quotient within those roundings of a half may go either
// way. A power of two divides exactly by any method, and there a half must go to the even side.
template <class Real>
void quantized(const ReferenceContext<Real>& ctx) {
  const auto scale = ctx.attribute("scale");
  const bool exact = lowest_set_bit(scale.magnitude()) == scale.magnitude();
  const double zero_point = ctx.sizes.number("zero_point");
  const auto level = [&](double integer) {
    return std::clamp(integer + zero_point, -128.0, 127.0);
  };
  for (Index i = 0, n = ctx.sizes.rows(); i < n; ++i) {
    // Past 512 levels every result saturates, whatever the zero point is.
    const auto x =
        ctx.operand(std::clamp(ctx.value(0, i), -512 * scale.magnitude(), 512 * scale.magnitude()));
    const auto q = x / scale;
    if (std::isnan(q.magnitude()) || q.error >= 0.5) {
      ctx.skip(i);
      continue;
    }
    const double below = std::floor(static_cast<double>(q.value));
    const auto past_half = static_cast<double>(q.value - Real(below + 0.5));
    const bool up = past_half > 0 || (past_half == 0 && std::fmod(below, 2) != 0);
    const bool either = std::abs(past_half) <= q.error && (!exact || x.error > 0);
    ctx.put_integer(i, static_cast<Index>(level(below + (up ? 1 : 0))),
                    either ? std::optional(level(below + (up ? 0 : 1))) : std::nullopt);
  }
}

// The difference is exact, and the product rounds in float before it does in a 16-bit dtype.
template <class Real>
void dequantized(const ReferenceContext<Real>& ctx) {
  const auto scale = ctx.attribute("scale");
  const double zero_point = ctx.sizes.number("zero_point");
  for (Index i = 0, n = ctx.sizes.rows(); i < n; ++i)
    ctx.put(i, ctx.operand(ctx.value(0, i) - zero_point) * scale);
}

Bits in_levels(Draw& draw, double levels) {
  return draw.format.from_double(levels * draw.context.attributes.at("scale"));
}

Bits any_level(Draw& draw) { return in_levels(draw, 160 * signed_fraction(draw.random)); }

Bits between_levels(Draw& draw) {
  const auto below = static_cast<double>(draw.random.between(-140, 140));
  return jittered(draw, in_levels(draw, below + 0.5), 2);
}

Bits any_byte(Draw& draw) { return draw.random.bits(8); }

Bits extreme_byte(Draw& draw) {
  return draw.format.from_integer(draw.random.pick(std::array{-128, -127, -1, 0, 1, 127}));
}

// Every dtype holds these scales, so a kernel may keep the scale in its own.
void draw(Sizes& sizes, int kind, Random& random) {
  draw_elements(sizes, kind, random);
  const auto mantissa = static_cast<double>(random.one_in(2) ? 128 : random.between(129, 255));
  sizes.choose("scale", mantissa * two_to(static_cast<int>(random.between(-15, -6))));
  const Index any = random.between(-128, 127);
  sizes.choose_integer("zero_point", random.pick(std::array<Index, 4>{0, -128, any, any}));
}

const std::vector<Attribute> attributes{real_attribute("scale", 1e-30, 1e30),
                                        {"zero_point", true, -128, 127, 0}};

const Registration quantize = composite({
    .signature = "quantize(x[...]) -> y[...] i8",
    .description = {"round(x / scale) + zero_point, kept within i8",
                    "Exact. Where x / scale is within 4 u of a half and the scale is no power of "
                    "two, either side passes",
                    "Halves go to even, before zero_point is added. An infinity saturates, and NaN "
                    "is not judged"},
    .attributes = attributes,
    .families = {uniform_family("dense", any_level),
                 uniform_family("near_step", between_levels, 1, 2),
                 uniform_family("mixed", mixed_value)},
    .adds_hard_values = false,
    .draw = draw,
    .compute = [](const auto& ctx) { quantized(ctx); },
});

const Registration dequantize = composite({
    .signature = "dequantize(x[...] i8) -> y[...]",
    .description = {"(x - zero_point) * scale", "1 u"},
    .attributes = attributes,
    .families = {uniform_family("dense", any_byte, 1, 2), uniform_family("special", extreme_byte)},
    .adds_hard_values = false,
    .draw = draw,
    .compute = [](const auto& ctx) { dequantized(ctx); },
});

}  // namespace
}  // namespace opsweep::reference::quantize_op
