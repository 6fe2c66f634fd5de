// Attention in which several query heads share a head of keys and values, and its gradient.

#include "reference/bound/attention_gradient.hpp"
#include "reference/bound/attention_head.hpp"
#include "reference/operators/attention/inputs.hpp"
#include "reference/operators/attention/mask.hpp"

namespace opsweep::reference::grouped_attention_op {
namespace {

// Calls visit(rows) for each head of keys, with the queries of one query head after another.
void each_group(const Sizes& sizes, int q_input,
                const std::function<void(const AttentionRows&)>& visit) {
  const Mask mask{sizes['L'], sizes['S'], causal_of(sizes), sizes.integer("window")};
  const Index queries = sizes['H'] / sizes['G'] * mask.queries;
  for (Index group = 0; group < sizes['B'] * sizes['G'] && queries + mask.keys > 0; ++group) {
    AttentionRows rows;
    rows.q_input = q_input;
    for (Index i = 0; i < queries; ++i)
      rows.queries.push_back(mask.query(group * queries + i, i % mask.queries));
    for (Index j = 0; j < mask.keys; ++j) rows.keys.push_back(group * mask.keys + j);
    visit(rows);
  }
}

template <class Real>
void attend(const ReferenceContext<Real>& ctx) {
  each_group(ctx.sizes, 0, [&](const AttentionRows& rows) {
    if (ctx.output == 0) return AttentionHead<Real>(ctx, rows, true).put_results();
    AttentionScores<Real>(ctx, rows).put_log_sums();
  });
}

template <class Real>
void differentiate(const ReferenceContext<Real>& ctx) {
  each_group(ctx.sizes, 1, [&](const AttentionRows& rows) {
    const AttentionGradient<Real> gradient(ctx, rows);
    if (ctx.output == 0) return gradient.put_dq();
    ctx.output == 1 ? gradient.put_dk(ctx.sizes['L']) : gradient.put_dv(ctx.sizes['L']);
  });
}

// One key, all but one, all, next to the edge of a tile, or any number.
Index draw_window(Index keys, Random& random) {
  const Index any = random.between(1, std::clamp<Index>(keys, 1, 1 << 20));
  const Index tile = around_width(random, 4, 7);
  const Index window = random.pick(std::array<Index, 8>{1, keys - 1, keys, tile < keys ? tile : any,
                                                        tile < keys ? tile : 2, any, any, any});
  return std::clamp<Index>(window, 1, 1 << 20);
}

// Libraries differ on whether a window with no causal mask also hides later keys, so that is drawn
// only for a single query, which has none.
void draw(Sizes& sizes, int kind, Random& random) {
  const Shape lengths = draw_attention_lengths(kind, random);
  const bool few = element_count(lengths) > 1000;
  const Index batches = random.between(1, few || kind == single_element_kind ? 1 : 2);
  sizes.choose('B', kind == empty_kind && element_count(lengths) > 0 ? 0 : batches);
  draw_heads(sizes, kind, few, random);
  const Index keys = sizes.choose('S', lengths[1]);
  const bool is_square = random.one_in(3) && keys <= 40 && kind != empty_kind;
  const Index queries = sizes.choose('L', is_square ? keys : lengths[0]);
  sizes.choose('D', lengths[2]);
  draw_scale(sizes, random);
  const bool causal = sizes.choose_integer("causal", random.one_in(3) ? 0 : 1) != 0;
  const Index window = draw_window(keys, random);
  sizes.choose_integer("window", random.one_in(2) && (causal || queries == 1) ? window : 0);
  const double cap = random.pick(std::array{0.5, 2.0, 8.0, 30.0, 50.0});
  sizes.choose("softcap", random.one_in(3) ? cap : 0);
}

std::vector<Attribute> attributes() {
  return {real_attribute("scale", 0, 1e6), causal_attribute(), integer_attribute("window", 0, 0),
          real_attribute("softcap", 0, 1e6, 0)};
}

double work(const Sizes& sizes) { return product_of(sizes, "BHLSD"); }

ModelSizes model_sizes(std::vector<ModelShape> shapes) {
  return {{"B", "H", "G", "L", "S", "D"}, {"L", "S"}, std::move(shapes)};
}

constexpr auto exact = ModelShape::Use::exact, ragged = ModelShape::Use::ragged,
               varied = ModelShape::Use::varied;

// Decoding, prefill and chunked prefill, with the head sizes and group sizes of Llama, Qwen, Phi
// and Gemma.
ModelSizes forward_sizes() {
  const Attributes causal{{"causal", 1}}, unwindowed{{"window", 0}};
  return model_sizes({{{2, 4, 2, 8, 24, 64}, varied},
                      {{1, 7, 1, 1, 512, 128}, exact, false},
                      {{1, 2, 1, 48, 48, 96}, exact, false},
                      {{1, 2, 1, 32, 64, 256}, exact, false},
                      {{1, 2, 1, 1, 8256, 128}, exact, false, unwindowed},
                      {{1, 1, 1, 2, 2048, 128}, ragged},
                      {{1, 1, 1, 256, 256, 32}, ragged, false, causal},
                      {{1, 8, 2, 32, 64, 128}, exact, false},
                      {{1, 2, 1, 144, 320, 64}, exact, false, causal}});
}

ModelSizes backward_sizes() {
  const Attributes causal{{"causal", 1}}, unmasked{{"causal", 0}, {"window", 0}, {"softcap", 0}};
  return model_sizes(
      {{{2, 4, 2, 4, 8, 64}, varied},
       {{1, 2, 1, 4, 72, 128}, varied},
       {{1, 2, 1, 8, 96, 96}, exact, false},
       {{1, 2, 1, 16, 32, 256}, exact, false},
       {{1, 1, 1, 4, 576, 128}, exact, false},
       // y reaches the gradients only through dy . y, so its rescaling must be large.
       {{1, 2, 1, 8, 128, 128}, exact, false, unmasked, "spikes"},
       {{1, 4, 1, 16, 64, 128}, exact, false},
       {{1, 1, 1, 1, 8256, 128}, exact, false},
       {{1, 2, 1, 128, 128, 64}, ragged, false, causal}});
}

const Registration forward = composite({
    .signature =
        "grouped_attention(q[B,H,L,D], k[B,G,S,D], v[B,G,S,D]) -> y[B,H,L,D], lse[B,H,L] f32",
    .description =
        {"attention in which query head h uses head h / (H / G) of k and v. A score is scale * "
         "q . k, and then softcap * tanh(score / softcap) unless softcap is 0. lse is the natural "
         "logarithm of the sum of exp(score) over the keys that the query sees",
         "That of attention. The keys may also be split into runs, whose results are stored in "
         "the dtype and merged by their lse, and the divisor may be a sum of rounded weights. In "
         "16 bits, tanh may be `tanh.approx`",
         "G divides H. Query i is at position i + S - L among the keys, and with causal = 1 it "
         "sees none after that: the mask is aligned at the bottom right, as in FlashAttention and "
         "FlashInfer. With causal = 2 it is at position i, as with PyTorch's is_causal; a sweep "
         "has that only where it is declared or pinned. A window other than 0 hides the keys "
         "before position - window + 1, so it counts the query's own key, as vLLM's "
         "sliding_window does. A query that sees no key has y = 0, and an lse of -inf or +inf; if "
         "it is not finite itself, it may give NaN. A masked key or value that is not finite may "
         "be ignored, or give NaN"},
    .attributes = attributes(),
    .families = masked_attention_families({}, {}),
    .draw = draw,
    .derive_defaults = derive_scale,
    .rules = require_groups,
    .compute = [](const auto& ctx) { attend(ctx); },
    .long_axes = AxisNames{},
    .work = work,
    .overhead = work_of_heads,
    .model_sizes = forward_sizes(),
});

// Where v has one column for each key, dy has one for each query, so that a single query shows in
// dv.
std::vector<Family> backward_families() {
  std::vector<Family> families = masked_attention_families({{unit_value}}, {});
  for (Family& family : families) {
    if (family.name == "whole" || family.name == "spread") family.sources[0] = family.sources[3];
  }
  return families;
}

const Registration backward = composite({
    .signature = "grouped_attention_grad(dy[B,H,L,D], q[B,H,L,D], k[B,G,S,D], v[B,G,S,D]) -> "
                 "dq[B,H,L,D], dk[B,G,S,D], dv[B,G,S,D]",
    .description =
        {"the gradients of grouped_attention's y. dk and dv add up over the query heads of a group",
         "That of FlashAttention's backward pass, or of PyTorch's. y, the probabilities, their "
         "gradient, the scores' gradient, the scaled q or k, and each query head's dk and dv may "
         "be stored in the dtype",
         "As in grouped_attention. No gradient comes through lse. A query that sees no key, and a "
         "key that no query sees, have a gradient of 0. A value that is not finite may give NaN "
         "anywhere in its group"},
    .attributes = attributes(),
    .families = backward_families(),
    .draw = draw,
    .derive_defaults = derive_scale,
    .rules = require_groups,
    .compute = [](const auto& ctx) { differentiate(ctx); },
    .long_axes = AxisNames{},
    .work = [](const Sizes& sizes) { return 4 * work(sizes); },
    .overhead = [](const Sizes& sizes) { return 4 * work_of_heads(sizes); },
    .model_sizes = backward_sizes(),
});

}  // namespace
}  // namespace opsweep::reference::grouped_attention_op
