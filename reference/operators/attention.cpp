// Scaled dot-product attention, in one piece or in tiles as FlashAttention does it.

#include "reference/bound/exponentials.hpp"
#include "reference/bound/product.hpp"
#include "reference/composite.hpp"

namespace opsweep::reference::attention_op {
namespace {

// A kernel may apply the scale to q, or its square root to q and k, before the product. Those
// roundings are relative to S. The 6 u are a chosen margin that must cover two roots and two
// products, or a scale with log2(e) folded in.
//
// The scaled q may then be stored in the dtype, which costs u_dtype of each term. Where all keys
// agree in a column, that moves every score alike and so no result. `varying` is S without those.
template <class Real>
ErrorBounded<Real> score_of(const SumBound<Real>& sum, double varying,
                            const ErrorBounded<Real>& scale) {
  const Arithmetic& arith = *scale.arith;
  return sum.result().widened(6 * arith.u * sum.magnitudes + arith.dtype.roundoff() * varying) *
         scale;
}

// The keys' magnitudes, with 0 in the columns where all agree. Empty if storing q does not round
// it.
std::vector<double> varying_magnitudes(const Matrix& keys, const Arithmetic& arith) {
  if (!arith.rounds_on_store()) return {};
  std::vector<double> magnitudes;
  magnitudes.reserve(keys.values.size());
  for (auto first = keys.values.begin(); first != keys.values.end(); first += keys.columns) {
    const bool agree = std::count(first, first + keys.columns, *first) == keys.columns;
    for (Index j = 0; j < keys.columns; ++j) magnitudes.push_back(agree ? 0 : std::abs(first[j]));
  }
  return magnitudes;
}

template <class Real>
ErrorBounded<Real> narrowed(const ErrorBounded<Real>& x) {
  const double most = x.magnitude() + x.error;
  return x.widened(narrowing_error(*x.arith, x.error == 0 ? most : std::nextafter(most, infinity)));
}

// y = sum of p v, with p = w / sum. Tensor cores take the weights in the dtype, before the division
// or after it. A tiled kernel rescales its output whenever it rescales the sum, and divides last,
// which is the final 4 u. y is an average of v, so max|v| limits it.
template <class Real>
void weighted_values(const ReferenceContext<Real>& ctx,
                     const std::vector<ErrorBounded<Real>>& scores, Index first_v, Index first_y) {
  const Index depth = ctx.sizes['D'];
  const Exponentials<Real> e(scores);
  std::vector<SumBound<Real>> totals(depth, ctx.empty_sum());
  const double least_normal = least_normal_factor(ctx.arithmetic);
  const auto lift = [&](const ErrorBounded<Real>& x, const ErrorBounded<Real>& other) {
    const bool is_subnormal = x.magnitude() != 0 && x.magnitude() < least_normal;
    return is_subnormal ? least_normal * other.magnitude() : 0;
  };
  double max_magnitude = 0;
  for (Index j = 0; j < std::ssize(scores); ++j) {
    const auto p = narrowed((e.weight(j, scores[j]).rounded(e.rescalings) / e.sum).stored());
    for (Index d = 0; d < depth; ++d) {
      const auto v = narrowed(ctx.at(2, first_v + j * depth + d));
      max_magnitude = std::max(max_magnitude, v.magnitude());
      totals[d].add(unrounded_product(p, v));
      totals[d].lifted += lift(p, v) + lift(v, p);
    }
  }
  for (Index d = 0; d < depth; ++d) {
    totals[d].addition = Addition::truncated;
    ctx.put(first_y + d, totals[d].result().rounded(4), max_magnitude);
  }
}

template <class Real>
void attend(const ReferenceContext<Real>& ctx) {
  const Index queries = ctx.sizes['L'], keys = ctx.sizes['S'], depth = ctx.sizes['D'];
  const bool causal = ctx.sizes.integer("causal") != 0;
  const auto scale = ctx.attribute("scale");
  std::vector<ErrorBounded<Real>> scores;
  for (Index head = 0; head < ctx.sizes['B'] * ctx.sizes['H']; ++head) {
    const Matrix q(queries, depth, [&](Index i, Index d) {
      return ctx.value(0, (head * queries + i) * depth + d);
    });
    const Matrix k(depth, keys,
                   [&](Index d, Index j) { return ctx.value(1, (head * keys + j) * depth + d); });
    const std::vector<double> k_magnitudes = varying_magnitudes(k, ctx.arithmetic);
    multiply<Real>(ctx.arithmetic, q, k, [&](Index i, Index j, SumBound<Real>& sum) {
      if (j == 0) scores.clear();
      double varying = 0;
      for (Index d = 0; d < depth && !k_magnitudes.empty(); ++d)
        varying += std::abs(q.values[i * depth + d]) * k_magnitudes[d * keys + j];
      if (!causal || j <= i) scores.push_back(score_of(sum, varying, scale));
      if (j == keys - 1)
        weighted_values(ctx, scores, head * keys * depth, (head * queries + i) * depth);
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

const Registration attention = composite({
    .signature = "attention(q[B,H,L,D], k[B,H,S,D], v[B,H,S,D]) -> y[B,H,L,D]",
    .description = {"softmax(scale * q times the transpose of k) times v",
                    "Those of matmul and softmax in turn. q times the scale, and the "
                    "probabilities, may be stored in the dtype",
                    "With causal, query i sees keys 0 to i, as in PyTorch. The usual scale is 1 / "
                    "sqrt(D). S and D are at least 1"},
    .attributes = {real_attribute("scale", 0, 1e6), {"causal", true, 0, 1, 0}},
    .families = {{"dense", {{unit_value}, {small_value}, {unit_value}}},
                 {"peaked", {{large_value}, {unit_value}, {unit_value}}},
                 {"whole", {{zero_value}, {unit_value}, {small_integer}}},
                 {"offset", {{offset_query}, {offset_key}, {unit_value}}},
                 {"one_hot", {{unit_value}, {small_value}, {one_hot_row}}}},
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
