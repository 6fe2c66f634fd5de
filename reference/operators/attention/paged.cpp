// One step of decoding over a cache of keys and values that is kept in pages.

#include "reference/bound/attention_head.hpp"
#include "reference/operators/attention/inputs.hpp"

namespace opsweep::reference::paged_attention_op {
namespace {

template <class Real>
void attend(const ReferenceContext<Real>& ctx) {
  constexpr int table = 3, lengths = 4;
  const Index heads = ctx.sizes['H'], groups = ctx.sizes['G'], in_group = heads / groups;
  const Index entries = ctx.sizes['T'], page_size = ctx.sizes['Z'];
  for (Index b = 0; b < ctx.sizes['B']; ++b) {
    const Index keys = ctx.index(lengths, b);
    for (Index group = 0; group < groups; ++group) {
      AttentionRows rows;
      for (Index h = group * in_group; h < (group + 1) * in_group; ++h)
        rows.queries.push_back({b * heads + h, 0, keys});
      for (Index j = 0; j < keys; ++j) {
        const Index page = ctx.index(table, b * entries + j / page_size);
        rows.keys.push_back((page * page_size + j % page_size) * groups + group);
      }
      AttentionHead<Real>(ctx, rows, true).put_results();
    }
  }
}

// The cache mostly has a page for each entry of the table, and a few to spare. In a great batch,
// the sequences share them.
void draw(Sizes& sizes, int kind, Random& random) {
  const Shape lengths = draw_attention_lengths(kind, random);
  const bool is_single = kind == single_element_kind;
  const bool is_long = lengths[1] * lengths[2] > 1000;
  const Index more = is_single || is_long ? 0 : random.between(0, 2);
  Index sequences = kind == 12 ? lengths[0] / 2 : std::min<Index>(lengths[0], 3) + more;
  if (kind == empty_kind && lengths[1] > 0) sequences = 0;
  sequences = sizes.choose('B', sequences);
  draw_heads(sizes, kind, lengths[1] * lengths[2] * sequences > 4000, random);
  sizes.choose('D', lengths[2]);
  const Index slots = lengths[1] > 10 ? random.pick(std::array{1, 5, 8, 16, 16, 16, 32, 64})
                                      : random.pick(std::array{1, 2, 3, 4, 4, 8, 16});
  const Index page_size = std::max<Index>(sizes.choose('Z', is_single ? 1 : slots), 1);
  const Index extra = kind == empty_kind || is_single ? 0 : random.between(0, 1);
  const Index entries = sizes.choose('T', (lengths[1] + page_size - 1) / page_size + extra);
  const Index spare = is_single ? 0 : random.between(0, 2);
  const Index with_own_pages = random.one_in(6) || sequences > 128 ? 1 : sequences;
  sizes.choose('P', with_own_pages * entries + spare);
  draw_scale(sizes, random);
}

ModelSizes model_sizes() {
  using enum ModelShape::Use;
  return {{"B", "H", "G", "D", "Z", "T", "P"},
          {"T", "P"},
          {{{3, 4, 2, 64, 16, 2, 24}, varied},
           {{2, 7, 1, 128, 16, 8, 18}, exact},
           {{2, 2, 1, 128, 16, 8, 520}, exact, false},
           {{2, 2, 2, 80, 32, 4, 10}, exact, false},
           {{2, 2, 1, 256, 64, 3, 7}, exact, false},
           {{2, 4, 1, 64, 1, 600, 1200}, ragged, false},
           {{2, 2, 1, 64, 256, 5, 10}, exact, false},
           {{32, 4, 1, 64, 16, 4, 128}, exact, false},
           {{1, 2, 1, 64, 16, 512, 520}, ragged, false},
           {{3, 8, 2, 128, 16, 48, 128}, exact, false}}};
}

const Registration paged = composite({
    .signature = "paged_attention(q[B,H,D], k[P,Z,G,D], v[P,Z,G,D], "
                 "table[B,T] i32 pages(P, Z, lengths), lengths[B] i32) -> y[B,H,D]",
    .description =
        {"grouped_attention of one query for each of B sequences, over its lengths[b] keys. Key j "
         "is in slot j % Z of page table[b, j / Z], as in vLLM",
         "That of grouped_attention",
         "A sequence of length 0 has y = 0. Sequences may share pages. Unused slots hold NaN, "
         "infinities or large numbers, and unused entries of the table may lie outside the cache. "
         "Neither may reach y"},
    .attributes = {real_attribute("scale", 0, 1e6)},
    .families = masked_attention_families({}, {{zero_value}, {zero_value}}),
    .draw = draw,
    .derive_defaults = derive_scale,
    .rules =
        [](Sizes& sizes) {
          require_groups(sizes);
          sizes.require(sizes['Z'] > 0, "Z, the size of a page, must be at least 1");
        },
    .compute = [](const auto& ctx) { attend(ctx); },
    .long_axes = AxisNames{},
    .work = [](const Sizes& sizes) { return product_of(sizes, "BHTZD"); },
    .overhead = work_of_heads,
    .model_sizes = model_sizes(),
});

}  // namespace
}  // namespace opsweep::reference::paged_attention_op
