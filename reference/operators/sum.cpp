// Sums along an axis. Their bound, and their exact probes, are SumBound's.

#include "reference/composite.hpp"

namespace opsweep::reference::sum_op {
namespace {

template <class Real>
SumBound<Real> row_total(const ReferenceContext<Real>& ctx, const Row& row) {
  SumBound<Real> total = ctx.empty_sum();
  for (Index k = 0, n = ctx.sizes['N']; k < n; ++k) total.add(ctx.at(0, row[k]));
  return total;
}

// A kernel may divide each term or partial sum by N. The division's 4 u then apply to S, not to the
// result, and what it leaves adds up exactly only if N is a power of two.
template <class Real>
void mean_of(const ReferenceContext<Real>& ctx) {
  const auto n = ctx.count(ctx.sizes['N']);
  ctx.each_row([&](const Row& row) {
    const SumBound<Real> total = row_total(ctx, row);
    const auto sum = std::has_single_bit<std::uint64_t>(total.terms)
                         ? total.result()
                         : total.never_exact(ctx.arithmetic.depth(total.terms));
    ctx.put(row.number, sum.widened(4 * ctx.arithmetic.u * total.magnitudes) / n);
  });
}

// Each prefix is a sum of its own, no deeper than the full row's. The row is measured once, since
// its additions include those of every prefix.
template <class Real>
void prefixes(const ReferenceContext<Real>& ctx) {
  const Index n = ctx.sizes['N'];
  const bool measures = ctx.arithmetic.sums == SumModel::measured;
  const SumRule rule(ctx.arithmetic, ctx.arithmetic.depth(n));
  ctx.each_row([&](const Row& row) {
    const double of_row = measures ? row_total(ctx, row).bounded_by(rule).error : infinity;
    SumBound<Real> total = ctx.empty_sum();
    total.keeps_terms = false;
    for (Index k = 0; k < n; ++k) {
      total.add(ctx.at(0, row[k]));
      total.terms = n;
      ErrorBounded<Real> prefix = total.result();
      prefix.error = std::min(prefix.error, of_row);
      ctx.put(row[k], prefix);
    }
  });
}

const Registration sum = composite({
    .signature = "sum(x[...,N]) -> y[...]",
    .description = {"the sum along the axis", "A sum of N terms", "An empty row gives 0"},
    .attributes = {axis_attribute()},
    .families = sum_families(),
    .draw = draw_any_rows,
    .compute =
        [](const auto& ctx) {
          ctx.each_row([&](const Row& row) { ctx.put(row.number, row_total(ctx, row).result()); });
        },
});

const Registration mean = composite({
    .signature = "mean(x[...,N]) -> y[...]",
    .description = {"the sum along the axis, over N",
                    "A sum of N terms, and 4 u of the terms and of the result for the division",
                    "N is at least 1"},
    .attributes = {axis_attribute()},
    .families = sum_families(),
    .draw = draw_full_rows,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { mean_of(ctx); },
});

const Registration cumsum = composite({
    .signature = "cumsum(x[...,N]) -> y[...,N]",
    .description = {"the sum along the axis up to each element, itself included",
                    "A sum of those terms"},
    .attributes = {axis_attribute()},
    .families = sum_families(),
    .draw = draw_any_rows,
    .compute = [](const auto& ctx) { prefixes(ctx); },
});

}  // namespace
}  // namespace opsweep::reference::sum_op
