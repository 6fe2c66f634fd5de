// Local response normalisation across channels, with ONNX's window.

#include "reference/composite.hpp"

namespace opsweep::reference::lrn_op {
namespace {

// For each c, the sum of the terms from c - before to c + after. Caffe and its heirs slide the
// window, adding one term and subtracting one, so the roundings of every earlier window stay in the
// sum. Each slide rounds twice, a value of up to two windows: 4 u S for each earlier window. A NaN
// or an infinity never leaves such a sum.
template <class Real>
std::vector<ErrorBounded<Real>> window_sums(const ReferenceContext<Real>& ctx,
                                            const std::vector<ErrorBounded<Real>>& terms,
                                            Index before, Index after) {
  std::vector<ErrorBounded<Real>> sums;
  double left_behind = 0;
  for (Index c = 0; c < std::ssize(terms); ++c) {
    SumBound<Real> total = ctx.empty_sum();
    for (Index j = std::max<Index>(c - before, 0); j <= std::min(c + after, std::ssize(terms) - 1);
         ++j)
      total.add(terms[j]);
    sums.push_back(total.result().widened(left_behind));
    left_behind += std::isfinite(total.magnitudes) && !total.unbounded
                       ? 4 * ctx.arithmetic.u * total.magnitudes
                       : infinity;
  }
  return sums;
}

// Visits the channels at each pixel, with their x and bias + alpha / size * (the sum of squares),
// which a forward pass may store for the backward one.
template <class Real, class Visit>
void each_pixel(const ReferenceContext<Real>& ctx, int input, Visit visit) {
  const Index channels = ctx.sizes['C'], pixels = ctx.sizes['H'] * ctx.sizes['W'],
              size = ctx.sizes.integer("size");
  const auto factor = ctx.attribute("alpha") / ctx.count(size);
  const auto bias = ctx.attribute("bias");
  std::vector<ErrorBounded<Real>> x, squares;
  for (Index at = 0; at < ctx.sizes['N'] * pixels; ++at) {
    const Row row{at, at / pixels * channels * pixels + at % pixels, pixels};
    x.clear();
    squares.clear();
    for (Index c = 0; c < channels; ++c) {
      x.push_back(ctx.at(input, row[c]));
      squares.push_back(x[c] * x[c]);
    }
    auto scales = window_sums(ctx, squares, (size - 1) / 2, size / 2);
    for (auto& scale : scales) scale = (bias + factor * scale).stored();
    visit(row, x, scales);
  }
}

// x s^-beta. The 4 u are for a kernel that divides by s^beta.
template <class Real>
void normalise(const ReferenceContext<Real>& ctx) {
  const double beta = ctx.sizes.number("beta");
  each_pixel(ctx, 0, [&](const Row& row, const auto& x, const auto& scales) {
    for (Index c = 0; c < std::ssize(x); ++c)
      ctx.put(row[c], (x[c] * inverse_power(scales[c], beta)).rounded(4));
  });
}

// dy * s^-beta - 2 alpha beta / size * x * (the sum of dy * y / s over the windows that hold x).
template <class Real>
void gradient(const ReferenceContext<Real>& ctx) {
  const Index size = ctx.sizes.integer("size");
  const double beta = ctx.sizes.number("beta");
  const auto factor =
      ctx.constant(2) * ctx.attribute("alpha") * ctx.attribute("beta") / ctx.count(size);
  std::vector<ErrorBounded<Real>> direct, terms;
  each_pixel(ctx, 1, [&](const Row& row, const auto& x, const auto& scales) {
    direct.clear();
    terms.clear();
    for (Index c = 0; c < std::ssize(x); ++c) {
      const auto dy = ctx.at(0, row[c]);
      const auto weight = inverse_power(scales[c], beta).rounded(4);
      direct.push_back(dy * weight);
      terms.push_back(dy * (x[c] * weight).stored() * inverse_power(scales[c], 1));
    }
    const auto sums = window_sums(ctx, terms, size / 2, (size - 1) / 2);
    for (Index c = 0; c < std::ssize(x); ++c) ctx.put(row[c], direct[c] - factor * x[c] * sums[c]);
  });
}

// AlexNet's alpha of 1e-4 would hide a wrong window behind the bias, so most cases have a larger
// one.
void draw(Sizes& sizes, int kind, Random& random) {
  const Shape image = draw_image(kind, random);
  const Index more =
      random.between(0, element_count(image) < 200 && kind != single_element_kind ? 6 : 0);
  sizes.choose('N', image[0]);
  sizes.choose('C', image[1] + more);
  sizes.choose('H', image[2]);
  sizes.choose('W', image[3]);
  sizes.choose_integer("size", random.pick(std::array{5, 5, 3, 1, 2, 4, 7}));
  sizes.choose("alpha", random.pick(std::array{1e-4F, 0.01F, 0.5F, 1.0F}));
  sizes.choose("beta", random.pick(std::array{0.75, 0.75, 0.5, 1.0}));
  sizes.choose("bias", random.pick(std::array{1.0, 2.0}));
}

double work(const Sizes& sizes) {
  return product_of(sizes, "NCHW") * std::min(sizes.number("size"), product_of(sizes, "C"));
}

std::vector<Family> families() {
  return {uniform_family("dense", unit_value), uniform_family("spread", dense_value),
          uniform_family("one_hot", one_hot_row), uniform_family("positive", positive_unit)};
}

const std::vector<Attribute> attributes{
    integer_attribute("size", 1), real_attribute("alpha", 0, 1e6, 1e-4),
    real_attribute("beta", 0, 16, 0.75), real_attribute("bias", 0, 1e6, 1)};

const Registration forward = composite({
    .signature = "lrn(x[N,C,H,W]) -> y[N,C,H,W]",
    .description = {"x / (bias + alpha / size * the sum of x^2 over a window of channels)^beta",
                    "A sum of squares, which may slide along the channels and be stored in the "
                    "dtype, and a power good to 4 ULP or taken by exp and log",
                    "The window is ONNX's, from c - floor((size - 1) / 2) to c + ceil((size - 1) / "
                    "2). PyTorch's differs for an even size"},
    .attributes = attributes,
    .families = families(),
    .draw = draw,
    .compute = [](const auto& ctx) { normalise(ctx); },
    .row = AxisNames{"C"},
    .long_axes = AxisNames{"N"},
    .work = work,
});

const Registration backward = composite({
    .signature = "lrn_grad(dy[N,C,H,W], x[N,C,H,W]) -> dx[N,C,H,W]",
    .description = {"the gradient of lrn",
                    "The forward bound, carried through a second sum over the window. y may be "
                    "stored in the dtype"},
    .attributes = attributes,
    .families = with_other_inputs({{unit_value}}, families(), {}),
    .draw = draw,
    .compute = [](const auto& ctx) { gradient(ctx); },
    .row = AxisNames{"C"},
    .long_axes = AxisNames{"N"},
    .work = work,
});

}  // namespace
}  // namespace opsweep::reference::lrn_op
