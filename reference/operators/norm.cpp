// Layer and RMS normalisation over the last axis.

#include "reference/composite.hpp"

namespace opsweep::reference::norm_op {
namespace {

// A row's mean (0 for RMS) and scale, 1 / sqrt(variance + eps). In layer norm neither sum is an
// exact probe, since Welford's recurrence rounds even on integers.
//
// The mean's error m is that of a sum, plus merges(N) roundings of S, over N. In two passes it adds
// m^2 to the variance. In Welford's recurrence each term is a product of two deviations from
// partial means, and each factor carries their error. That adds 4 m sigma, a first-order estimate
// and no proof. So the bound grows with mean / sigma, and rejects E[x^2] - E[x]^2, whose error
// grows with its square.
//
// Terms of like magnitude halve both figures. The k-th partial sum is at most k max|x|, so all
// their roundings come to u max|x| N (N + 1) / 2, which is the rule for sums at the depth
// `even_depth`. The k-th partial mean then has only k / N of m.
template <class Real>
struct Moments {
  Moments(const ReferenceContext<Real>& ctx, int input, const Row& row, bool centred)
      : mean(ctx.constant(0)), scale(mean) {
    const Index n = ctx.sizes['N'];
    const auto variance = centred ? about_the_mean(ctx, input, row) : mean_square(ctx, input, row);
    scale = inverse_root(variance + ctx.attribute("eps"));
    if (!centred || variance.is_unbounded()) return;
    // A second bound, for rows where rounding may swamp the variance. With g = max|x - mean|, the
    // exact variance is at least g^2 / N. The partial means of a correct kernel must cross that
    // gap, so it is taken to see at least g / 5, or a variance of g^2 / 25N; the 5 is a chosen
    // margin. Its normalised x is then at most 5 sqrt(N), plus its mean's rounding times the scale.
    // The exact one is at most sqrt(N), which makes 6.
    const double most_scale =
        1 / std::sqrt(gap_ * gap_ / 25 / static_cast<double>(n) + ctx.sizes.number("eps"));
    coarse_error = 6 * std::sqrt(n) + merges(n) * ctx.arithmetic.u * largest_ * most_scale;
  }

  // Some libraries store this in the dtype before they apply the weight.
  ErrorBounded<Real> normalised(const ErrorBounded<Real>& x) const { return (x - mean) * scale; }

  ErrorBounded<Real> mean, scale;
  double coarse_error = infinity;  // that second bound on the error of a normalised x

 private:
  // Merging two partial means rounds 4 times: their difference, the ratio of counts, the product
  // and the sum. A tree has at most bit_width(N) levels, above one level of serial updates.
  static double merges(Index n) { return 4 * (1 + std::bit_width(static_cast<std::uint64_t>(n))); }

  ErrorBounded<Real> about_the_mean(const ReferenceContext<Real>& ctx, int input, const Row& row) {
    const Index n = ctx.sizes['N'];
    const double depth = ctx.arithmetic.depth(n);
    SumBound<Real> total = ctx.empty_sum();
    for (Index k = 0; k < n; ++k) {
      total.add(ctx.at(input, row[k]));
      largest_ = std::max(largest_, std::abs(ctx.value(input, row[k])));
    }
    total.nonzero = n;
    const auto mean_at = [&](double chain) {
      return total.never_exact(chain).widened(merges(n) * ctx.arithmetic.u * total.magnitudes) /
             ctx.count(n);
    };
    const auto count = static_cast<double>(n);
    const double even_depth =
        total.magnitudes > 0 ? (count + 1) / 2 * count * largest_ / total.magnitudes : count;
    mean = mean_at(std::min(depth, even_depth));
    const double carried =
        std::min(4 * mean.error, even_depth < count ? 2 * mean_at(even_depth).error : infinity);

    SumBound<Real> squares = ctx.empty_sum();
    for (Index k = 0; k < n; ++k) {
      const auto deviation = ctx.at(input, row[k]) - ErrorBounded<Real>{mean.value, 0, mean.arith};
      gap_ = std::max(gap_, deviation.magnitude());
      squares.add(deviation * deviation);
    }
    const auto variance = (with_vanishing_terms(squares, depth) / ctx.count(n)).rounded(merges(n));
    return variance.widened(mean.is_unbounded() ? infinity
                                                : carried * std::sqrt(variance.magnitude()) +
                                                      mean.error * mean.error);
  }

  // Welford's terms are deviations from partial means. For an element that is next to the mean, as
  // in a sparse row, that term is another than the one that was measured. It may be too small to
  // move the total, and so costs a full rounding.
  static ErrorBounded<Real> with_vanishing_terms(SumBound<Real>& squares, double depth) {
    const ErrorBounded<Real> measured = squares.never_exact(depth);
    if (!std::exchange(squares.keeps_terms, false)) return measured;
    const double rounding = squares.arith->accumulator.roundoff() * squares.magnitudes;
    const auto small = std::ranges::count_if(squares.kept, [&](double x) { return x < rounding; });
    ErrorBounded<Real> sum = measured.widened(static_cast<double>(small) * rounding);
    sum.error = std::min(sum.error, squares.never_exact(depth).error);
    return sum;
  }

  // Squares that the working format holds are exact, and may make a probe. The last 4 u are a
  // chosen margin of one more division, for a kernel that divides its partial sums.
  static ErrorBounded<Real> mean_square(const ReferenceContext<Real>& ctx, int input,
                                        const Row& row) {
    SumBound<Real> squares = ctx.empty_sum();
    for (Index k = 0, n = ctx.sizes['N']; k < n; ++k) {
      const auto x = ctx.at(input, row[k]);
      const auto square = unrounded_product(x, x);
      const bool exact =
          x.error == 0 && Real(ctx.arithmetic.working.round(square.magnitude())) == square.value;
      squares.add(exact ? square : square.rounded());
    }
    return (squares.result() / ctx.count(ctx.sizes['N'])).rounded(4);
  }

  double largest_ = 0;
  double gap_ = 0;
};

template <class Real>
void normalise(const ReferenceContext<Real>& ctx, bool centred) {
  const Index n = ctx.sizes['N'];
  ctx.each_row([&](const Row& row) {
    const Moments<Real> moments(ctx, 0, row, centred);
    for (Index k = 0; k < n; ++k) {
      const auto unstored = moments.normalised(ctx.at(0, row[k]));
      const auto weight = ctx.at(1, k);
      auto x = unstored.stored();
      // No normalised element is larger than sqrt(N), so all that is left to catch is a blow-up.
      const bool swamped = x.error >= std::sqrt(n);
      if (swamped) x = ErrorBounded<Real>{x.value, moments.coarse_error, x.arith}.stored();
      const auto y = centred ? x * weight + ctx.at(2, k) : x * weight;
      if (swamped) {
        ctx.put_coarsely(row[k], y);
        continue;
      }
      const auto exact = static_cast<double>(x.value);
      const double storing = x.error - unstored.error;
      const double drift = storing > 0 ? ctx.arithmetic.dtype.round(exact) - exact : 0;
      ctx.put_noisy(row[k], y, storing * weight.magnitude(), drift * ctx.value(1, k));
    }
  });
}

// Autograd, and many kernels, compute the last term of dx from the raw x and scale^3 / 2N. This is
// the fraction of that term which is lost if that factor underflows.
double underflow_share(double scale, Index n, const Arithmetic& arith) {
  const double cube = scale * scale * scale / 2 / static_cast<double>(n);
  return cube < arith.working.min_normal() ? std::min(1.0, arith.tiny / cube) : 0;
}

// dx = scale (g - mean(g) - xhat mean(g xhat)), with g = dy weight. Kernels distribute scale and
// 1 / N over the three terms in many ways, as in scale / N (N g - sum(g) - ...). The 8 u on each
// term are a chosen margin for that: two more divisions, or eight products.
template <class Real>
void input_gradient(const ReferenceContext<Real>& ctx, bool centred) {
  const Index n = ctx.sizes['N'];
  std::vector<ErrorBounded<Real>> g, x;
  ctx.each_row([&](const Row& row) {
    const Moments<Real> moments(ctx, 1, row, centred);
    SumBound<Real> plain = ctx.empty_sum();
    SumBound<Real> weighted = ctx.empty_sum();
    g.clear();
    x.clear();
    for (Index k = 0; k < n; ++k) {
      g.push_back((ctx.at(0, row[k]) * ctx.at(2, k)).stored());
      x.push_back(moments.normalised(ctx.at(1, row[k])).stored());
      if (centred) plain.add(g[k]);
      weighted.add(g[k] * x[k]);
    }
    const auto offset = (plain.result() / ctx.count(n)).rounded(8);
    auto slope = (weighted.result() / ctx.count(n)).rounded(8);
    const double underflowed = underflow_share(moments.scale.magnitude(), n, ctx.arithmetic);
    if (underflowed > 0) slope = slope.widened(underflowed * slope.magnitude());
    const double max_magnitude =
        moments.scale.magnitude() * (plain.magnitudes + weighted.magnitudes);
    for (Index k = 0; k < n; ++k) {
      const auto dx = (g[k].rounded(8) - offset - x[k] * slope) * moments.scale;
      underflowed == 1
          ? ctx.put_coarsely(row[k], dx)
          : ctx.put(row[k], dx, max_magnitude + moments.scale.magnitude() * g[k].magnitude());
    }
  });
}

// dweight sums dy * xhat over the rows, and dbias dy alone.
template <class Real>
void parameter_gradient(const ReferenceContext<Real>& ctx, bool centred) {
  const Index n = ctx.sizes['N'];
  std::vector<SumBound<Real>> totals(n, ctx.empty_sum());
  ctx.each_row([&](const Row& row) {
    if (ctx.output == 2) {
      for (Index k = 0; k < n; ++k) totals[k].add(ctx.at(0, row[k]));
      return;
    }
    const Moments<Real> moments(ctx, 1, row, centred);
    for (Index k = 0; k < n; ++k) {
      const auto dy = ctx.at(0, row[k]), unstored = moments.normalised(ctx.at(1, row[k]));
      const auto x = unstored.stored();
      const auto term = dy * x;
      totals[k].add_stored(term);
      totals[k].add_noise(term, static_cast<double>(x.value),
                          dy.magnitude() * (x.error - unstored.error));
    }
  });
  for (Index k = 0; k < n; ++k) {
    totals[k].repeat(ctx.repeats);
    ctx.put(k, totals[k].result());
  }
}

template <class Real>
void gradient(const ReferenceContext<Real>& ctx, bool centred) {
  ctx.output == 0 ? input_gradient(ctx, centred) : parameter_gradient(ctx, centred);
}

void draw(Sizes& sizes, int kind, Random& random) {
  draw_full_rows(sizes, kind, random);
  sizes.choose("eps", random.pick(std::array{1e-5F, 1e-5F, 1e-5F, 1e-6F, 1e-6F, 1e-3F, 1e-12F}));
}

// `scaled` brings the variance down to eps, and `constant` to nothing.
std::vector<Family> families() {
  return {uniform_family("dense", unit_value),    uniform_family("offset", offset_row, 1, 2),
          uniform_family("scaled", scaled_row),   uniform_family("spread", dense_value),
          uniform_family("one_hot", one_hot_row), uniform_family("constant", constant_row),
          uniform_family("whole", small_integer)};
}

std::vector<Family> gradient_families() {
  std::vector<Family> all = with_other_inputs({{unit_value}}, families(), {{unit_value}});
  all.back().sources[0] = {small_integer};  // which makes dbias a probe
  return all;
}

const Attribute eps = real_attribute("eps", 0, 1e6, 1e-5);
const std::string layer_bound =
    "The mean and the variance are sums of N terms, in two passes or by Welford's recurrence, so "
    "the bound grows with mean / deviation";
const std::string stored = ". The normalised x may be stored in the dtype";
const std::string gradient_bound =
    "The forward bound, carried through sums of N terms for dx and over the rows for the rest. "
    "Kernels may cube 1 / deviation. Where that over 2N may flush to zero, in float from a "
    "deviation of about 2^42 / cbrt(N), a row of dx counts as not judged, and fails only by more "
    "than the term that is lost";

const Registration layer_norm = composite({
    .signature = "layer_norm(x[...,N], weight[N], bias[N]) -> y[...,N]",
    .description =
        {"(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis",
         layer_bound + stored,
         "The variance divides by N, which is at least 1. Where rounding could halve variance + "
         "eps, a row counts as not judged, and fails only by a NaN or by results far past sqrt(N)"},
    .attributes = {eps},
    .families = with_other_inputs({}, families(), {{unit_value}, {unit_value}}),
    .draw = draw,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { normalise(ctx, true); },
});

const Registration rms_norm = composite({
    .signature = "rms_norm(x[...,N], weight[N]) -> y[...,N]",
    .description = {"x / sqrt(mean(x^2) + eps) * weight, over the last axis",
                    "A sum of N squares, a reciprocal root good to 2 ULP, and two products" +
                        stored,
                    "N is at least 1"},
    .attributes = {eps},
    .families = with_other_inputs({}, families(), {{unit_value}}),
    .draw = draw,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { normalise(ctx, false); },
});

const Registration layer_norm_grad = composite({
    .signature =
        "layer_norm_grad(dy[...,N], x[...,N], weight[N]) -> dx[...,N], dweight[N], dbias[N]",
    .description = {"the gradients of layer_norm", gradient_bound,
                    "With no rows, dweight and dbias are 0"},
    .attributes = {eps},
    .families = gradient_families(),
    .draw = draw,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { gradient(ctx, true); },
});

const Registration rms_norm_grad = composite({
    .signature = "rms_norm_grad(dy[...,N], x[...,N], weight[N]) -> dx[...,N], dweight[N]",
    .description = {"the gradients of rms_norm", gradient_bound, "With no rows, dweight is 0"},
    .attributes = {eps},
    .families = gradient_families(),
    .draw = draw,
    .rules = require_full_rows,
    .compute = [](const auto& ctx) { gradient(ctx, false); },
});

}  // namespace
}  // namespace opsweep::reference::norm_op
