// Dropout and the SGD step: elementwise, on tensors of one shape.

#include "reference/composite.hpp"

namespace opsweep::reference::training_op {
namespace {

// A difference (1 u), a division (4 u) and a product (1 u). The scale may be stored in the dtype. A
// kernel may set a dropped element to 0, or multiply it by 0.
template <class Real>
void dropped(const ReferenceContext<Real>& ctx) {
  const auto scale = (ctx.constant(1) / (ctx.constant(1) - ctx.attribute("ratio"))).stored();
  for (Index i = 0, n = ctx.sizes.rows(); i < n; ++i) {
    const double x = ctx.value(0, i);
    if (ctx.index(1, i) == 0) {
      const bool may_overflow = !(std::abs(x) * scale.magnitude() < ctx.arithmetic.dtype.max());
      ctx.put(i, Expected{.also = may_overflow ? not_a_number : 0, .any_zero_sign = true});
    } else if (std::isinf(x)) {
      ctx.put_exactly(i, x);
    } else {
      ctx.put(i, ctx.at(0, i) * scale);
    }
  }
}

// PyTorch adds the decay to g first, and stores that, momentum m and the new m in the dtype. A
// kernel may add another pair first, and that sum rounds by at most u (|momentum m| + max(|g|,
// |decay w|)).
template <class Real>
void stepped(const ReferenceContext<Real>& ctx) {
  const auto rate = ctx.attribute("lr"), momentum = ctx.attribute("momentum"),
             decay = ctx.attribute("weight_decay");
  for (Index i = 0, n = ctx.sizes.rows(); i < n; ++i) {
    // PyTorch leaves out a term whose factor is 0, and others multiply a NaN by it.
    const auto times = [&](const auto& factor, int input) {
      const bool differs = factor.magnitude() == 0 && std::isnan(ctx.value(input, i));
      return factor * (differs ? ctx.operand(infinity) : ctx.at(input, i));
    };
    const auto g = ctx.at(1, i), decayed = times(decay, 0), kept = times(momentum, 2);
    const double other_pair = kept.magnitude() + std::max(g.magnitude(), decayed.magnitude());
    const auto velocity =
        (kept.stored() + (g + decayed).stored()).widened(ctx.arithmetic.u * other_pair);
    if (ctx.output == 0) {
      ctx.put(i, ctx.at(0, i) - rate * velocity.stored());
    } else if (momentum.magnitude() != 0) {
      ctx.put(i, velocity);
    } else if (ctx.got != nullptr) {
      ctx.put(i, Expected{.bits = (*ctx.got)[i], .also = {}});
    } else {
      ctx.skip(i);
    }
  }
}

void draw_dropout(Sizes& sizes, int kind, Random& random) {
  draw_elements(sizes, kind, random);
  sizes.choose("ratio", random.pick(std::array{0.5F, 0.1F, 0.3F, 0.9F, 0.0F}));
}

void draw_step(Sizes& sizes, int kind, Random& random) {
  draw_elements(sizes, kind, random);
  sizes.choose("lr", random.pick(std::array{0.01F, 0.1F, 1.0F}));
  sizes.choose("momentum", random.pick(std::array{0.9F, 0.9F, 0.5F, 0.99F}));
  sizes.choose("weight_decay", random.pick(std::array{0.0F, 5e-4F, 0.1F}));
}

Composite dropout(const char* signature, const char* input) {
  return {
      .signature = signature,
      .description = {std::string(input) + " / (1 - ratio) where mask is 1, else 0",
                      "6 u. The scale may be stored in the dtype",
                      "mask is 0 or 1. Where it drops an infinity or a NaN, 0 and NaN both pass"},
      .attributes = {real_attribute("ratio", 0, 0.9999, 0.5)},
      .families = with_other_inputs(
          {},
          {uniform_family("dense", dense_value), uniform_family("wide", wide_value),
           uniform_family("mixed", mixed_value)},
          {{index_value}}),
      .adds_hard_values = false,
      .draw = draw_dropout,
      .compute = [](const auto& ctx) { dropped(ctx); },
  };
}

const Registration forward = composite(dropout("dropout(x[...], mask[...] i8 < 2) -> y[...]", "x"));
const Registration backward =
    composite(dropout("dropout_grad(dy[...], mask[...] i8 < 2) -> dx[...]", "dy"));

const Registration sgd_update = composite({
    .signature = "sgd_update(w[...], g[...], m[...]) -> w[...], m[...]",
    .description = {"m = momentum * m + g + weight_decay * w, and then w = w - lr * m",
                    "One rounding for each operation, with m's three terms in any order. g + "
                    "weight_decay * w, momentum * m and the new m may be stored in the dtype",
                    "As PyTorch's SGD with no dampening, after its first step. With a momentum of "
                    "0 that keeps no m, so any m passes"},
    .attributes = {real_attribute("lr", 0, 1e6), real_attribute("momentum", 0, 1),
                   real_attribute("weight_decay", 0, 1e6, 0)},
    .families = {uniform_family("dense", unit_value, 3),
                 uniform_family("spread", dense_value, 3),
                 uniform_family("whole", small_integer, 3),
                 {"first_step", {{unit_value}, {dense_value}, {zero_value}}}},
    .draw = draw_step,
    .compute = [](const auto& ctx) { stepped(ctx); },
});

}  // namespace
}  // namespace opsweep::reference::training_op
