// The operators that choose elements by their order. NaN counts as the largest, as in PyTorch.

#include "reference/composite.hpp"

namespace opsweep::reference::order_op {
namespace {

bool exceeds(double a, double b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

// One row's values. A kernel that flushes cannot order subnormals, so their row is not judged.
template <class Real>
struct Ranked {
  Ranked(const ReferenceContext<Real>& context, const Row& of)
      : ctx(context), row(of), length(ctx.sizes['N']) {
    bool zeros[2] = {};
    for (Index k = 0; k < length; ++k) {
      const double x = value(k);
      judged = judged && (std::isinf(x) || ctx.operand(x).error == 0);
      if (x == 0) zeros[std::signbit(x) ? 1 : 0] = true;
    }
    has_both_zeros = zeros[0] && zeros[1];
  }

  double value(Index column) const { return ctx.value(0, row[column]); }

  // The first of ties comes first. Only the best k so far are held, in a heap.
  std::vector<Index> top(Index k) const {
    const auto before = [&](Index a, Index b) {
      return exceeds(value(a), value(b)) || (!exceeds(value(b), value(a)) && a < b);
    };
    std::vector<Index> best;
    for (Index column = 0; column < length; ++column) {
      if (column >= k) {
        if (!before(column, best[0])) continue;
        std::pop_heap(best.begin(), best.end(), before);
        best.pop_back();
      }
      best.push_back(column);
      std::push_heap(best.begin(), best.end(), before);
    }
    std::sort_heap(best.begin(), best.end(), before);
    return best;
  }

  const ReferenceContext<Real>& ctx;
  Row row;
  Index length;
  bool judged = true;
  bool has_both_zeros;  // so that either may be chosen
};

template <class Real>
void largest(const ReferenceContext<Real>& ctx, Index k, bool indices) {
  ctx.each_row([&](const Row& row) {
    const Ranked<Real> ranked(ctx, row);
    Index at = row.number * k;
    for (const Index column : ranked.top(k)) {
      if (!ranked.judged) {
        ctx.skip(at++);
      } else if (indices) {
        ctx.put_integer(at++, column);
      } else {
        ctx.put_exactly(at++, ranked.value(column), ranked.has_both_zeros);
      }
    }
  });
}

// Any order of ties is right. So the kernel's index is accepted if it names an element of the right
// value that it has not named before.
template <class Real>
void indices_among_ties(const ReferenceContext<Real>& ctx, Index k, const Array& got) {
  ctx.each_row([&](const Row& row) {
    const Ranked<Real> ranked(ctx, row);
    const std::vector<Index> top = ranked.top(k);
    std::vector<bool> taken(ranked.length);
    for (Index place = 0; place < k; ++place) {
      const auto is_free = [&](Index column) {
        if (column < 0 || column >= std::ssize(taken) || taken[column]) return false;
        const double x = ranked.value(column);
        return !exceeds(x, ranked.value(top[place])) && !exceeds(ranked.value(top[place]), x);
      };
      const Index at = row.number * k + place;
      Index column = got.format().to_integer(got[at]);
      if (!is_free(column)) column = *std::find_if(top.begin(), top.end(), is_free);
      taken[column] = true;
      ctx.put(at, Expected{.bits = static_cast<Bits>(column),
                           .also = {},
                           .remark = "any order of ties passes, but this index was given before or "
                                     "names another value",
                           .judged = ranked.judged});
    }
  });
}

void draw_k(Sizes& sizes, Random& random) {
  const Index n = std::max<Index>(sizes['N'], 1);
  const Index few = random.between(1, std::min<Index>(n, 8));
  const Index many = random.between(1, std::min<Index>(n, 64));
  sizes.choose_integer("k", random.pick(std::array{few, few, many, n <= 40 ? n : 1}));
}

// A kernel may add 1 / M for each row that it counts, in any order.
template <class Real>
void share_in_top(const ReferenceContext<Real>& ctx) {
  const Index rows = ctx.sizes['M'];
  const Index n = ctx.sizes['N'];
  const Arithmetic in_float(format_of(DType::f32), ctx.arithmetic.accuracy);
  const ErrorBounded<Real> one{1, 0, &in_float};
  const auto share = one / one.exactly(static_cast<double>(rows * ctx.repeats)).rounded();
  SumBound<Real> total(in_float);
  for (Index row = 0; row < rows; ++row) {
    const double own = ctx.value(0, row * n + ctx.index(1, row));
    Index above = 0;
    for (Index j = 0; j < n; ++j) {
      const double x = ctx.value(0, row * n + j);
      total.unbounded =
          total.unbounded || std::isnan(x) || (std::isfinite(x) && ctx.operand(x).error > 0);
      above += x > own ? 1 : 0;
    }
    total.add(above < ctx.sizes.integer("k") ? share : one.exactly(0));
  }
  total.repeat(ctx.repeats);
  ctx.put(0, total.result());
}

const Registration reduce_max = composite({
    .signature = "reduce_max(x[...,N]) -> y[...]",
    .description = {"the largest element along the axis", "Exact",
                    "NaN propagates. For +0 and -0, either passes. N is at least 1"},
    .attributes = {axis_attribute()},
    .families = order_families(true),
    .adds_hard_values = false,
    .draw = draw_full_rows,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { largest(ctx, 1, false); },
});

const Registration argmax = composite({
    .signature = "argmax(x[...,N]) -> y[...] i64",
    .description = {"where the largest element lies along the axis", "Exact",
                    "The first NaN, or else the first of ties. N is at least 1"},
    .attributes = {axis_attribute()},
    .families = order_families(true),
    .adds_hard_values = false,
    .draw = draw_full_rows,
    .rules = require_full_rows,
    .compute =
        [](const auto& ctx) {
          ctx.arithmetic.accuracy.any_tie_order&& ctx.got != nullptr
              ? indices_among_ties(ctx, 1, *ctx.got)
              : largest(ctx, 1, true);
        },
});

const Registration topk = composite({
    .signature = "topk(x[...,N]) -> values[...,k], indices[...,k] i64",
    .description = {"the k largest elements of each row, in descending order, and where they lie",
                    "Exact",
                    "Any order of ties passes, with no index twice. NaN counts as the largest, as "
                    "in PyTorch, and sweeps draw none"},
    .attributes = {integer_attribute("k", 1)},
    .families = order_families(false),
    .adds_hard_values = false,
    .draw =
        [](Sizes& sizes, int kind, Random& random) {
          draw_full_rows(sizes, kind, random);
          draw_k(sizes, random);
        },
    .rules =
        [](Sizes& sizes) {
          sizes.require(sizes.integer("k") <= sizes['N'], "k must be at most N");
        },
    .compute =
        [](const auto& ctx) {
          ctx.output == 1 && ctx.got != nullptr
              ? indices_among_ties(ctx, ctx.sizes.integer("k"), *ctx.got)
              : largest(ctx, ctx.sizes.integer("k"), ctx.output == 1);
        },
});

const Registration accuracy = composite({
    .signature = "accuracy(scores[M,N], labels[M] i64 < N) -> y[] f32",
    .description =
        {"the share of rows where fewer than k scores exceed the label's",
         "A sum in f32 of 1 / M for each such row",
         "A tie counts for the label. Not judged where a score is NaN. M and N are at least 1"},
    .attributes = {integer_attribute("k", 1, 1)},
    .families = with_other_inputs({}, order_families(false), {{index_value}}),
    .adds_hard_values = false,
    .draw =
        [](Sizes& sizes, int kind, Random& random) {
          draw_matrix(sizes, kind, random, 1);
          const Index any = random.between(1, std::clamp<Index>(sizes['N'], 1, 1 << 20));
          sizes.choose_integer("k", random.pick(std::array<Index, 4>{1, 5, any, any}));
        },
    .rules = require_full_matrix,
    .compute = [](const auto& ctx) { share_in_top(ctx); },
});

}  // namespace
}  // namespace opsweep::reference::order_op
