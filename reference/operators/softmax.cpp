// Softmax and its relatives. Each follows PyTorch's formula over ErrorBounded, on top of
// Exponentials.

#include "reference/bound/exponentials.hpp"
#include "reference/composite.hpp"
#include "reference/simd/references.hpp"

namespace opsweep::reference::softmax_op {
namespace {

template <class Real, class Visit>
void each_softmax(const ReferenceContext<Real>& ctx, Visit visit) {
  if (ctx.sizes['N'] == 0) return;
  ctx.each_row([&](const Row& row) {
    const auto logits = row_of(ctx, 0, row);
    visit(row, logits, Exponentials<Real>(logits));
  });
}

// y = w / sum, where a kernel may store w in y until it has the sum. It may also compute
// exp(x - max - L), with L = log(sum). Then the logarithm is off by (6 + 7 L) u, the subtraction by
// L u, and the exponential by (5 + 3 L) u beyond what w has: (11 + 11 L) u in all.
template <class Real>
void probabilities(const ReferenceContext<Real>& ctx) {
  if (ctx.sizes['N'] == 0) return;
  const auto scalar_path = [&](const Row& row, Index first = 0) {
    const auto logits = row_of(ctx, 0, row);
    const Exponentials<Real> e(logits);
    const double by_logarithm = 11 * std::abs(std::log(e.sum.magnitude())) + 11;
    for (Index k = first; k < std::ssize(logits); ++k) {
      const bool is_zero =
          e.is_masked(logits[k]) && e.sum.magnitude() >= 1 && !e.sum.is_unbounded();
      const auto weight = e.weight(k, logits[k]);
      ctx.put(row[k], is_zero ? weight : (weight.stored() / e.sum).rounded(by_logarithm), 1);
    }
  };
  if constexpr (std::is_same_v<Real, double>) {
    if (ctx.has_fast_path()) return simd::precheck_softmax(ctx, scalar_path);
  }
  ctx.each_row(scalar_path);
}

template <class Real>
void log_probabilities(const ReferenceContext<Real>& ctx) {
  each_softmax(ctx, [&](const Row& row, const auto& logits, const Exponentials<Real>& e) {
    for (Index k = 0; k < std::ssize(logits); ++k) {
      if (e.is_masked(logits[k]) && e.sum.magnitude() >= 1 && !e.sum.is_unbounded()) {
        ctx.put_exactly(row[k], -infinity);
      } else {
        ctx.put(row[k], e.log_probability(logits[k], ctx.arithmetic.accuracy.rounded_logsumexp));
      }
    }
  });
}

// PyTorch's logsumexp is a chain of operators, so in 16 bits each step rounds to the dtype. With u
// the dtype's, rounding x - max and then its exponential moves a weight by w expm1(u (gap + 1)), or
// to 0 if it underflows. The maximum's own weight is exactly 1. The sum then rounds once more. An
// overflow of the sum is not excused: in f16 it happens when the result is only about 11.
template <class Real, class Logits>
ErrorBounded<Real> stored_sum(const Logits& logits, const Exponentials<Real>& e) {
  const Arithmetic& arith = *e.sum.arith;
  if (!arith.rounds_on_store()) return e.sum;
  const double u = arith.dtype.roundoff();
  double moved = 0;
  for (Index k = 0; k < std::ssize(logits); ++k) {
    const double weight = e.weight(k, logits[k]).magnitude(),
                 gap = e.shifted(logits[k]).magnitude();
    if (weight > 0 && gap > 0)
      moved +=
          weight * std::expm1(u * (gap + 1)) + std::min(weight, arith.underflow_of(arith.dtype));
  }
  return e.sum.widened(moved + u * (e.sum.magnitude() + e.sum.error + moved));
}

template <class Real>
void log_sums(const ReferenceContext<Real>& ctx) {
  each_softmax(ctx, [&](const Row& row, const auto& logits, const Exponentials<Real>& e) {
    ctx.put(row.number,
            ErrorBounded<Real>{e.max, 0, logits[0].arith} + log(stored_sum(logits, e)).stored());
  });
}

// dx = dy y - y sum(dy y), where PyTorch stores dy y in the dtype. The extra rounding is a chosen
// margin for the form y (dy - sum).
template <class Real>
void softmax_gradient(const ReferenceContext<Real>& ctx) {
  const Index n = ctx.sizes['N'];
  ctx.each_row([&](const Row& row) {
    const auto term = [&](Index k) { return (ctx.at(0, row[k]) * ctx.at(1, row[k])).stored(); };
    SumBound<Real> total = ctx.empty_sum();
    for (Index k = 0; k < n; ++k) total.add_stored(ctx.at(0, row[k]) * ctx.at(1, row[k]));
    const auto sum = total.result();
    for (Index k = 0; k < n; ++k) ctx.put(row[k], (term(k) - ctx.at(1, row[k]) * sum).rounded());
  });
}

template <class Real>
void log_softmax_gradient(const ReferenceContext<Real>& ctx) {
  const Index n = ctx.sizes['N'];
  ctx.each_row([&](const Row& row) {
    SumBound<Real> total = ctx.empty_sum();
    for (Index k = 0; k < n; ++k) total.add(ctx.at(0, row[k]));
    const auto sum = total.result();
    for (Index k = 0; k < n; ++k) {
      const auto y = ctx.at(1, row[k]);
      ctx.put(row[k],
              ctx.at(0, row[k]) - (Exponentials<Real>::is_masked(y) ? y.exactly(0) : exp(y)) * sum);
    }
  });
}

// The gradients are defined for any y. These have the magnitudes that a softmax gives.
Bits probability(Draw& draw) {
  const double share =
      std::abs(signed_fraction(draw.random)) * 2 / static_cast<double>(draw.context.columns + 1);
  return draw.format.from_double(share);
}

Bits peaked_probability(Draw& draw) {
  Random of_row = draw.of_row();
  if (!is_chosen(draw, of_row)) return draw.format.magnitude(float_between(draw, -30, -12));
  return draw.format.from_double(1 - std::abs(signed_fraction(draw.random)) / 256);
}

Bits log_probability(Draw& draw) {
  const double least = 0.7 * std::bit_width(static_cast<std::uint64_t>(draw.context.columns - 1));
  return draw.format.from_double(-least - std::abs(signed_fraction(draw.random)));
}

Bits peaked_log_probability(Draw& draw) {
  Random of_row = draw.of_row();
  const Bits magnitude =
      is_chosen(draw, of_row) ? float_between(draw, -24, -4) : float_between(draw, 2, 7);
  return magnitude | draw.format.sign_bit();
}

std::vector<Family> gradient_families(Source even, Source peaked) {
  return {{"dense", {{unit_value}, even}},
          {"whole", {{integer_row}, even}},
          {"peaked", {{unit_value}, peaked}},
          {"one_hot", {{one_hot_row}, even}},
          {"offset", {{offset_row}, even}}};
}

const std::string exponentials =
    "A sum of N exponentials, each good to (5 + 4 |x - max|) u, with 6 u for each rescaling of an "
    "online softmax";
const std::string edges =
    "A row with a NaN gives NaN. One with +inf, or with nothing but -inf, is not judged";

const Registration softmax = composite({
    .signature = "softmax(x[...,N]) -> y[...,N]",
    .description = {"e^x over the sum of e^x along the axis",
                    exponentials + ". Each may be stored in the dtype before the division",
                    "-inf gives 0. " + edges},
    .attributes = {axis_attribute()},
    .families = softmax_families(true),
    .draw = draw_full_rows,
    .compute = [](const auto& ctx) { probabilities(ctx); },
});

const Registration log_softmax = composite({
    .signature = "log_softmax(x[...,N]) -> y[...,N]",
    .description = {"x - logsumexp(x)",
                    exponentials + ". The log-sum-exp may be rounded before it is subtracted only "
                                   "under .rounded_logsumexp()",
                    "-inf gives -inf. " + edges},
    .attributes = {axis_attribute()},
    .families = softmax_families(true),
    .draw = draw_full_rows,
    .compute = [](const auto& ctx) { log_probabilities(ctx); },
});

const Registration logsumexp = composite({
    .signature = "logsumexp(x[...,N]) -> y[...]",
    .description = {"the logarithm of the sum of e^x along the axis",
                    exponentials +
                        ", then a logarithm and an addition. In 16 bits each step may round to the "
                        "dtype, as in PyTorch, but the sum may not overflow",
                    edges + ". N is at least 1"},
    .attributes = {axis_attribute()},
    .families = softmax_families(true),
    .draw = draw_full_rows,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { log_sums(ctx); },
});

const Registration softmax_grad = composite({
    .signature = "softmax_grad(dy[...,N], y[...,N]) -> dx[...,N]",
    .description = {"y * (dy - the sum of dy * y along the axis)",
                    "A sum of N products, each of which may be stored in the dtype"},
    .attributes = {axis_attribute()},
    .families = gradient_families({probability}, {peaked_probability}),
    .draw = draw_full_rows,
    .compute = [](const auto& ctx) { softmax_gradient(ctx); },
});

const Registration log_softmax_grad = composite({
    .signature = "log_softmax_grad(dy[...,N], y[...,N]) -> dx[...,N]",
    .description = {"dy - e^y * the sum of dy along the axis",
                    "A sum of N terms, and an exponential good to (5 + 3 |y|) u"},
    .attributes = {axis_attribute()},
    .families = gradient_families({log_probability}, {peaked_log_probability}),
    .draw = draw_full_rows,
    .compute = [](const auto& ctx) { log_softmax_gradient(ctx); },
});

}  // namespace
}  // namespace opsweep::reference::softmax_op
