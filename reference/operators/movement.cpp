// The operators that move elements: transpose and scatter_add.

#include "reference/composite.hpp"
#include "reference/families/row_values.hpp"
#include "reference/shapes/draw.hpp"

namespace opsweep::reference {
namespace {

template <class Real>
void transposed(const ReferenceContext<Real>& ctx) {
  const std::int64_t m = ctx.sizes['M'], n = ctx.sizes['N'];
  for (std::int64_t at = 0; at < m * n; ++at)
    ctx.put_exactly(at, ctx.value(0, at % m * n + at / m));
}

template <class Real>
void scattered(const ReferenceContext<Real>& ctx) {
  std::vector<SumBound<Real>> totals(ctx.sizes['N'], ctx.empty_sum());
  for (std::int64_t i = 0, m = ctx.sizes['M']; i < m; ++i)
    totals[ctx.index(1, i)].add(ctx.at(2, i));
  for (std::int64_t j = 0; j < std::ssize(totals); ++j) {
    totals[j].repeat(ctx.repeats);
    totals[j].add(ctx.at(0, j));
    ctx.put(j, totals[j].result());
  }
}

// From many indices on each element to few.
void draw_scatter(Sizes& sizes, int kind, Random& random) {
  const std::int64_t m = sizes.choose('M', element_count(draw_shape(kind, random)));
  const std::int64_t few = random.between(1, 8);
  const std::int64_t many = random.between(1, std::clamp<std::int64_t>(2 * m, 1, 2000));
  sizes.choose('N', kind == 11 ? 1 : m > 1 << 17 ? m / 2 : random.pick(std::array{few, many}));
}

const Registration transpose = composite({
    .name = "transpose",
    .description = {"y[j, i] = x[i, j]", "Exact"},
    .inputs = {{"x", "MN"}},
    .outputs = {{"y", "NM"}},
    .families = {uniform_family("dense", dense_value), uniform_family("wide", wide_value),
                 uniform_family("mixed", mixed_value)},
    .draw = [](Sizes& sizes, int kind, Random& random) { draw_matrix(sizes, kind, random, 0); },
    .compute = [](const auto& ctx) { transposed(ctx); },
    .row = "",
    .long_axes = "MN",
    .batch = 'M',
});

const Registration scatter_add = composite({
    .name = "scatter_add",
    .description = {"base, with each src[i] added at index[i]",
                    "A sum of the terms at each element", "Indices may repeat"},
    .inputs = {{"base", "N"}, {"index", "M", DType::i64, 'N'}, {"src", "M"}},
    .outputs = {{"y", "N"}},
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
    .row = "M",
    .long_axes = "MN",
    .batch = 'M',
    .loops = "M",
});

}  // namespace
}  // namespace opsweep::reference
