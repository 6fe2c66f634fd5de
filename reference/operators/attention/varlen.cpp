// Attention over sequences of different lengths that are packed end to end.

#include "reference/bound/attention_head.hpp"
#include "reference/operators/attention/inputs.hpp"
#include "reference/operators/attention/mask.hpp"

namespace opsweep::reference::varlen_attention_op {
namespace {

constexpr int q_offsets = 3, k_offsets = 4;

template <class Real>
void attend(const ReferenceContext<Real>& ctx) {
  const Index heads = ctx.sizes['H'], groups = ctx.sizes['G'], in_group = heads / groups;
  for (Index b = 0; b < ctx.sizes['B']; ++b) {
    const Index first_query = ctx.index(q_offsets, b), first_key = ctx.index(k_offsets, b);
    const Mask mask{ctx.index(q_offsets, b + 1) - first_query,
                    ctx.index(k_offsets, b + 1) - first_key, causal_of(ctx.sizes)};
    for (Index group = 0; group < groups && mask.queries > 0; ++group) {
      AttentionRows rows;
      for (Index i = 0; i < mask.queries; ++i) {
        for (Index h = group * in_group; h < (group + 1) * in_group; ++h)
          rows.queries.push_back(mask.query((first_query + i) * heads + h, i));
      }
      for (Index j = 0; j < mask.keys; ++j) rows.keys.push_back((first_key + j) * groups + group);
      AttentionHead<Real>(ctx, rows, true).put_results();
    }
  }
}

void draw(Sizes& sizes, int kind, Random& random) {
  const Shape lengths = draw_attention_lengths(kind, random);
  const bool is_single = kind == single_element_kind;
  const Index sequences = is_single ? 1 : random.pick(std::array{1, 2, 2, 3, 3, 4, 5, 9});
  // Where there is one query, each sequence gets about one, as in decoding.
  const Index queries = lengths[0] == 1 && kind != 5 ? sequences : lengths[0];
  const bool has_none = kind == empty_kind && element_count(lengths) > 0;
  draw_heads(sizes, kind, element_count(lengths) > 2000, random);
  const Index keys = sizes.choose('U', has_none ? 0 : lengths[1]);
  const bool is_square = random.one_in(3) && keys <= 70 && kind != empty_kind;
  const bool is_empty = sizes.choose('T', has_none ? 0 : is_square ? keys : queries) + keys == 0;
  sizes.choose('B', has_none && is_empty ? sequences % 2 : sequences);
  sizes.choose('D', lengths[2]);
  draw_scale(sizes, random);
  sizes.choose_integer("causal", random.between(0, 1));
}

// The two lists of offsets are drawn apart. Where T = U they become one, as in self-attention.
// Where there are more keys, half of the cases give each sequence its own queries' keys and a share
// of the others, as a cached prefix.
void relate_offsets(Case& c, Random& random) {
  const Index queries = c.inputs[0].shape()[0], keys = c.inputs[1].shape()[0];
  if (keys < queries || (keys > queries && random.one_in(2))) return;
  Array& offsets = c.inputs[k_offsets];
  for (Index b = 0; b < offsets.size() && keys > 0; ++b) {
    const Index prefixes = static_cast<Index>(offsets[b]) * (keys - queries) / keys;
    offsets.set(b, c.inputs[q_offsets][b] + prefixes);
  }
}

std::vector<Family> families() {
  std::vector<Family> all = masked_attention_families({}, {{zero_value}, {zero_value}});
  for (Family& family : all) family.adjust = relate_offsets;
  return all;
}

ModelSizes model_sizes() {
  using enum ModelShape::Use;
  return {{"B+1", "H", "G", "T", "U", "D"},
          {"T", "U"},
          {{{4, 4, 2, 16, 48, 64}, varied},
           {{3, 2, 1, 48, 48, 256}, exact, false},
           {{3, 2, 1, 2, 2048, 64}, ragged},
           {{9, 8, 2, 16, 256, 128}, exact, false},
           {{3, 1, 1, 2, 8256, 128}, exact, false},
           {{65, 2, 1, 256, 256, 32}, ragged, false},
           {{4, 4, 1, 128, 128, 128}, exact, false},
           {{4, 2, 1, 192, 448, 64}, exact, false}}};
}

const Registration varlen = composite({
    .signature = "varlen_attention(q[T,H,D], k[U,G,D], v[U,G,D], q_offsets[B+1] i32 offsets(T), "
                 "k_offsets[B+1] i32 offsets(U)) -> y[T,H,D]",
    .description =
        {"grouped_attention within each of B sequences. Sequence b has the queries from "
         "q_offsets[b] up to q_offsets[b + 1], and likewise the keys",
         "That of grouped_attention",
         "causal is as in grouped_attention, by each sequence's own lengths. A sequence may have "
         "no queries or no keys, and a query that sees no key has y = 0, as in FlashAttention. "
         "Nothing in one sequence may reach another, not even a NaN. Where T = U, a sweep's two "
         "lists of offsets are equal"},
    .attributes = {real_attribute("scale", 0, 1e6), causal_attribute()},
    .families = families(),
    .draw = draw,
    .derive_defaults = derive_scale,
    .rules = require_groups,
    .compute = [](const auto& ctx) { attend(ctx); },
    .long_axes = AxisNames{},
    .batch = AxisNames{},
    .work = [](const Sizes& sizes) { return product_of(sizes, "HTUD"); },
    .overhead = work_of_heads,
    .model_sizes = model_sizes(),
    // Offsets cannot be repeated. The query heads can, where they all use one key head.
    .relate_axes =
        [](const Sizes& sizes, IterationSpace& space) {
          if (sizes['G'] == 1) space.batch = space.inputs[0][1];
        },
});

}  // namespace
}  // namespace opsweep::reference::varlen_attention_op
