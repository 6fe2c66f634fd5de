// The operators that move elements: transpose and scatter_add.

#include "reference/composite.hpp"

namespace opsweep::reference::movement_op {
namespace {

template <class Real>
void transposed(const ReferenceContext<Real>& ctx) {
  const Index m = ctx.sizes['M'], n = ctx.sizes['N'];
  for (Index at = 0; at < m * n; ++at) ctx.put_exactly(at, ctx.value(0, at % m * n + at / m));
}

template <class Real>
void scattered(const ReferenceContext<Real>& ctx) {
  std::vector<SumBound<Real>> totals(ctx.sizes['N'], ctx.empty_sum());
  for (Index i = 0, m = ctx.sizes['M']; i < m; ++i) totals[ctx.index(1, i)].add(ctx.at(2, i));
  for (Index j = 0; j < std::ssize(totals); ++j) {
    totals[j].repeat(ctx.repeats);
    totals[j].add(ctx.at(0, j));
    ctx.put(j, totals[j].result());
  }
}

// From many indices on each element to few.
void draw_scatter(Sizes& sizes, int kind, Random& random) {
  const Index m = sizes.choose('M', element_count(draw_shape(kind, random)));
  const Index few = random.between(1, 8);
  const Index many = random.between(1, std::clamp<Index>(2 * m, 1, 2000));
  sizes.choose('N', kind == single_element_kind ? 1
                    : m > 1 << 17               ? m / 2
                                                : random.pick(std::array{few, many}));
}

const Registration transpose = composite({
    .signature = "transpose(x[M,N]) -> y[N,M]",
    .description = {"y[j, i] = x[i, j]", "Exact"},
    .families = {uniform_family("dense", dense_value), uniform_family("wide", wide_value),
                 uniform_family("mixed", mixed_value)},
    .adds_hard_values = false,
    .draw = [](Sizes& sizes, int kind, Random& random) { draw_matrix(sizes, kind, random, 0); },
    .compute = [](const auto& ctx) { transposed(ctx); },
    .row = AxisNames{},
});

const Registration scatter_add = composite({
    .signature = "scatter_add(base[N], index[M] i64 < N, src[M]) -> y[N]",
    .description = {"base, with each src[i] added at index[i]",
                    "A sum of the terms at each element", "Indices may repeat"},
    .families = {{"dense", {{dense_value}, {index_value}, {dense_value}}},
                 {"whole", {{small_integer}, {index_value}, {integer_row}}, true, 2},
                 {"positive", {{positive_unit}, {index_value}, {positive_unit}}},
                 {"cancel", {{zero_value}, {index_value}, {cancelling_row}}}},
    .draw = draw_scatter,
    .rules =
        [](Sizes& sizes) {
          sizes.require(sizes['N'] > 0 || sizes['M'] == 0,
                        "N must be at least 1 where there is an index");
        },
    .compute = [](const auto& ctx) { scattered(ctx); },
    .row = AxisNames{"M"},
    .long_axes = AxisNames{"M", "N"},
    .batch = AxisNames{"M"},
    .work = [](const Sizes& sizes) { return product_of(sizes, "M"); },
});

}  // namespace
}  // namespace opsweep::reference::movement_op
