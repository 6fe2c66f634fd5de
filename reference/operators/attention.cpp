// Scaled dot-product attention, in one piece or in tiles as FlashAttention does it.

#include "reference/bound/attention_head.hpp"
#include "reference/composite.hpp"

namespace opsweep::reference::attention_op {
namespace {

template <class Real>
void attend(const ReferenceContext<Real>& ctx) {
  const Index queries = ctx.sizes['L'], keys = ctx.sizes['S'], depth = ctx.sizes['D'];
  const bool causal = ctx.sizes.integer("causal") != 0;
  std::vector<ProductSum<Real>> products;
  for (Index number = 0; number < ctx.sizes['B'] * ctx.sizes['H'] && queries > 0; ++number) {
    const AttentionHead<Real> head(ctx, number);
    multiply<Real>(ctx.unmeasured, head.q, head.k, [&](Index i, Index j, ProductSum<Real>& sum) {
      if (j == 0) products.clear();
      if (!causal || j <= i) products.push_back(sum);
      if (j < keys - 1) return;
      const Index first = (number * queries + i) * depth;
      auto row = head.attend(i, products);
      bool doubtful = false;
      for (Index d = 0; d < depth; ++d) doubtful = doubtful || ctx.is_doubtful(first + d, row.y[d]);
      if (doubtful) {
        for (ProductSum<Real>& product : products) product.measure(ctx.arithmetic);
        row = head.attend(i, products);
      }
      // Tiled kernels multiply a masked value by 0, and PyTorch adds -inf to a masked score.
      const bool may_leak = head.last_nonfinite_key() >= std::ssize(products);
      for (Index d = 0; d < depth; ++d) {
        may_leak ? ctx.put_or_nan(first + d, row.y[d])
                 : ctx.put_noisy(first + d, row.y[d], row.scatter[d], 0, row.largest_value);
      }
    });
  }
}

// L, S and D.
Shape draw_lengths(int kind, Random& random) {
  switch (kind) {
    case 2: return {random.between(0, 1), random.between(1, 4), random.between(1, 4)};
    case 3: return {around_width(random, 4, 5), around_width(random, 4, 5), 8};
    case 5: return {1, random.between(1025, 1100), random.between(1, 4)};
    case 6: return {1, random.between(2, 70), 64};
    case 7: return {random.between(1, 5), random.between(1, 9), around_width(random, 4, 7)};
    case 9: return {random.between(1, 3), around_width(random, 6, 8), random.between(2, 9)};
    case 10: return {16, 16, 16 * random.between(1, 2)};
    case 11: return {1, 1, 1};
    case 12: return {random.between(65, 140), random.between(1, 5), random.between(1, 5)};
    case 13: return {random.between(33, 70), random.between(33, 70), random.between(1, 3)};
    default: return draw_extents(random, 3, 2, 12);
  }
}

void derive_defaults(Sizes& sizes) {
  if (sizes['D'] > 0) sizes.choose("scale", 1 / std::sqrt(sizes['D']));
}

// Libraries align a causal mask differently where L and S differ, so half of the cases have L = S.
void draw(Sizes& sizes, int kind, Random& random) {
  const Shape lengths = draw_lengths(kind, random);
  const bool few = element_count(lengths) > 2000 || kind == single_element_kind;
  const Index batches = random.between(1, few ? 1 : 2);
  sizes.choose('B', kind == empty_kind && lengths[0] > 0 ? 0 : batches);
  sizes.choose('H', random.between(1, few ? 1 : 3));
  const Index keys = sizes.choose('S', lengths[1]);
  sizes.choose('L', random.one_in(2) && keys <= 40 && kind != empty_kind ? keys : lengths[0]);
  const auto usual =
      static_cast<float>(1 / std::sqrt(std::max<Index>(sizes.choose('D', lengths[2]), 1)));
  sizes.choose("scale", random.pick(std::array{usual, usual, usual, 0.25F, 1.0F}));
  sizes.choose_integer("causal", random.between(0, 1));
}

Bits small_value(Draw& draw) { return float_between(draw, -5, -1); }
Bits large_value(Draw& draw) { return float_between(draw, 0, 2); }

// The first column puts every score past where exp overflows, or where it gives 0.
Bits offset_query(Draw& draw) {
  if (draw.column() > 0) return unit_value(draw);
  return draw.format.from_double(with_either_sign(draw.random, 16));
}

Bits offset_key(Draw& draw) {
  if (draw.column() > 0) return small_value(draw);
  // exp overflows past 88.7 in float, and past 709.8 in double.
  const double offset = compute_format(draw.format).max_exponent > 127 ? 800 : 128;
  return draw.format.from_double(offset / 16 /
                                 std::max(draw.context.attributes.at("scale"), 0x1p-8));
}

// A few keys take most of the weight, and later ones tend to outdo earlier ones, so a tiled kernel
// must rescale by large factors. Only the first column counts, which keeps the scores' bound tight.
Bits spiked_query(Draw& draw) { return draw.column() == 0 ? draw.format.from_double(1) : 0; }

Bits spiked_key(Draw& draw) {
  if (draw.column() > 0) return unit_value(draw);
  const auto key = static_cast<std::uint64_t>(draw.index / draw.context.columns);
  if (!draw.random.one_in(key < 16 ? 4 : 24)) return 0;
  const auto rise = key / 16 % 4 + 4 * (key / 64 % 4) + 4 * std::bit_width(key / 256);
  const auto score = static_cast<double>(rise + draw.random.between(1, 4));
  return draw.format.from_double(score / std::max(draw.context.attributes.at("scale"), 0x1p-8));
}

const Registration attention = composite({
    .signature = "attention(q[B,H,L,D], k[B,H,S,D], v[B,H,S,D]) -> y[B,H,L,D]",
    .description = {"softmax(scale * q times the transpose of k) times v",
                    "Those of matmul and softmax in turn. q times the scale, and the "
                    "probabilities, may be stored in the dtype",
                    "With causal, query i sees keys 0 to i, as in PyTorch. The usual scale is 1 / "
                    "sqrt(D). S and D are at least 1. A masked key or value that is not finite may "
                    "be ignored, or give NaN"},
    .attributes = {real_attribute("scale", 0, 1e6), {"causal", true, 0, 1, 0}},
    .families = {{"dense", {{unit_value}, {small_value}, {unit_value}}},
                 {"peaked", {{large_value}, {unit_value}, {unit_value}}},
                 {"whole", {{zero_value}, {unit_value}, {small_integer}}},
                 {"offset", {{offset_query}, {offset_key}, {unit_value}}},
                 {"one_hot", {{unit_value}, {small_value}, {one_hot_row}}},
                 {"spikes", {{spiked_query}, {spiked_key}, {unit_value}}, true, 2}},
    .draw = draw,
    .derive_defaults = derive_defaults,
    .rules =
        [](Sizes& sizes) {
          sizes.require(sizes['S'] > 0 && sizes['D'] > 0, "S and D must be at least 1");
        },
    .compute = [](const auto& ctx) { attend(ctx); },
    .long_axes = AxisNames{},
});

}  // namespace
}  // namespace opsweep::reference::attention_op
