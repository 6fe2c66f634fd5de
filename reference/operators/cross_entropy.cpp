// Cross-entropy. PyTorch goes by way of log_softmax, which it stores in the dtype.

#include "reference/bound/exponentials.hpp"
#include "reference/composite.hpp"
#include "reference/families/row_values.hpp"

namespace opsweep::reference {
namespace {

// Each row's loss may be divided by M before it is added.
template <class Real>
void mean_loss(const ReferenceContext<Real>& ctx) {
  const std::int64_t n = ctx.sizes['N'];
  const auto rows = ctx.count(ctx.sizes['M'] * ctx.repeats);
  SumBound<Real> total = ctx.empty_sum();
  for (std::int64_t row = 0; row < ctx.sizes['M']; ++row) {
    const auto logits = row_of(ctx, 0, {row, row * n, 1});
    total.add(-Exponentials<Real>(logits).log_probability(logits[ctx.index(1, row)]).stored() /
              rows);
  }
  total.repeat(ctx.repeats);
  ctx.put(0, total.result());
}

// p * g - g at the label, where g = dloss / M: the difference may come before the product or after.
template <class Real>
void logit_gradient(const ReferenceContext<Real>& ctx) {
  const std::int64_t n = ctx.sizes['N'];
  const auto g = (ctx.at(0, 0) / ctx.count(ctx.sizes['M'] * ctx.repeats)).stored();
  for (std::int64_t row = 0; row < ctx.sizes['M']; ++row) {
    const auto logits = row_of(ctx, 1, {row, row * n, 1});
    const Exponentials<Real> e(logits);
    for (std::int64_t k = 0; k < n; ++k) {
      const auto p = e.is_masked(logits[k])
                         ? e.weight(k, logits[k]) / e.sum
                         : exp(e.log_probability(logits[k]).stored()).rounded(4).stored();
      ctx.put(row * n + k, k == ctx.index(2, row) ? (p * g - g).rounded() : p * g, g.magnitude());
    }
  }
}

void draw(Sizes& sizes, int kind, Random& random) { draw_matrix(sizes, kind, random, 1); }
void rules(Sizes& sizes) {
  sizes.require(sizes['M'] > 0 && sizes['N'] > 0, "M and N must be at least 1");
}

const Registration forward = composite({
    .name = "cross_entropy",
    .description = {"the mean over rows of -log_softmax(logits) at the label",
                    "That of log_softmax, which may be stored in the dtype, in a sum of M terms",
                    "M and N are at least 1"},
    .inputs = {{"logits", "MN"}, {"labels", "M", DType::i64, 'N'}},
    .outputs = {{"loss", ""}},
    .families = with_other_inputs({}, softmax_families(false), {{index_value}}),
    .draw = draw,
    .rules = rules,
    .compute = [](const auto& ctx) { mean_loss(ctx); },
    .long_axes = "MN",
    .batch = 'M',
});

const Registration backward = composite({
    .name = "cross_entropy_grad",
    .description = {"(softmax(logits), less 1 at the label) * dloss / M",
                    "The exponential of log_softmax's. That, log_softmax and dloss / M may each be "
                    "stored in the dtype",
                    "M and N are at least 1"},
    .inputs = {{"dloss", ""}, {"logits", "MN"}, {"labels", "M", DType::i64, 'N'}},
    .outputs = {{"dlogits", "MN"}},
    .families = with_other_inputs({{unit_value}}, softmax_families(true), {{index_value}}),
    .draw = draw,
    .rules = rules,
    .compute = [](const auto& ctx) { logit_gradient(ctx); },
    .long_axes = "MN",
    .batch = 'M',
});

}  // namespace
}  // namespace opsweep::reference
