// Convolution, and each of its gradients, as one matrix product for each group.

#include <numeric>

#include "reference/bound/product.hpp"
#include "reference/composite.hpp"
#include "reference/shapes/window.hpp"

namespace opsweep::reference::conv2d_op {
namespace {

// One group of a convolution. A patch is numbered by (n, p, q), and a tap by (channel, r, s).
struct Group {
  Group(const Sizes& sizes, Index group)
      : rows(sizes, vertical, sizes['R'], sizes.integer("dilation_h")),
        columns(sizes, horizontal, sizes['S'], sizes.integer("dilation_w")),
        images(sizes['N']),
        all_channels(sizes['C']),
        all_filters(sizes['O']),
        channels(sizes['c']),
        filters(all_filters / sizes.integer("groups")),
        number(group),
        width(sizes['Q']),
        places(sizes['P'] * width),
        pixels(rows.extent * columns.extent),
        window(rows.taps * columns.taps) {}

  // Indices into x, w and y; -1 where there is no such element.
  Index x(Index image, Index channel, Index pixel) const {
    return (image * all_channels + number * channels + channel) * pixels + pixel;
  }
  Index w(Index filter, Index tap) const {
    return (number * filters + filter) * channels * window + tap;
  }
  Index y(Index filter, Index patch) const {
    return (patch / places * all_filters + number * filters + filter) * places + patch % places;
  }

  Index x_under(Index tap, Index patch) const {
    const Index row = rows.pixel(patch % places / width, tap % window / columns.taps);
    const Index column = columns.pixel(patch % width, tap % columns.taps);
    return row < 0 || column < 0 ? -1
                                 : x(patch / places, tap / window, row * columns.extent + column);
  }

  // `tap` is numbered by (filter, r, s) here, and `pixel` by (n, h, w).
  Index y_over(Index tap, Index pixel) const {
    const Index row = rows.place(pixel % pixels / columns.extent, tap % window / columns.taps);
    const Index column = columns.place(pixel % columns.extent, tap % columns.taps);
    return row < 0 || column < 0 ? -1
                                 : y(tap / window, pixel / pixels * places + row * width + column);
  }

  Window rows, columns;
  Index images, all_channels, all_filters, channels, filters, number, width, places, pixels, window;
};

// Some kernels multiply the padding and some skip it, so a NaN leaves its results unjudged.
template <class Real>
double read(const ReferenceContext<Real>& ctx, int input, Index at) {
  const double x = at < 0 ? 0 : ctx.value(input, at);
  return std::isnan(x) ? infinity : x;
}

// The matrix of patches has each pixel once for every tap, so only some columns are made at a time.
template <class Real, class Element, class Sink>
void multiply_patches(const ReferenceContext<Real>& ctx, const Matrix& left, Index columns,
                      Element element, Sink sink) {
  const Index step = std::max<Index>((1 << 20) / std::max<Index>(left.columns, 1), 4);
  for (Index first = 0; first < columns; first += step) {
    const Matrix right(left.columns, std::min(step, columns - first),
                       [&](Index i, Index j) { return element(i, first + j); });
    multiply<Real>(ctx.unmeasured, left, right,
                   [&](Index i, Index j, ProductSum<Real>& sum) { sink(i, first + j, sum); });
  }
}

template <class Real>
void convolve(const ReferenceContext<Real>& ctx, const Group& g) {
  const Matrix filters(g.filters, g.channels * g.window,
                       [&](Index o, Index tap) { return read(ctx, 1, g.w(o, tap)); });
  multiply_patches(
      ctx, filters, g.images * g.places,
      [&](Index tap, Index patch) { return read(ctx, 0, g.x_under(tap, patch)); },
      [&](Index o, Index patch, ProductSum<Real>& sum) {
        ctx.put_product(g.y(o, patch), sum, with_bias(ctx.at(2, g.number * g.filters + o)));
      });
}

template <class Real>
void image_gradient(const ReferenceContext<Real>& ctx, const Group& g) {
  const Matrix filters(g.channels, g.filters * g.window, [&](Index c, Index tap) {
    return read(ctx, 2, g.w(tap / g.window, c * g.window + tap % g.window));
  });
  multiply_patches(
      ctx, filters, g.images * g.pixels,
      [&](Index tap, Index pixel) { return read(ctx, 0, g.y_over(tap, pixel)); },
      [&](Index c, Index pixel, ProductSum<Real>& sum) {
        ctx.put_product(g.x(pixel / g.pixels, c, pixel % g.pixels), sum);
      });
}

// The bias is a weight on an image of ones.
template <class Real>
void parameter_gradient(const ReferenceContext<Real>& ctx, const Group& g) {
  const bool bias = ctx.output == 2;
  const Matrix dy(g.filters, g.images * g.places,
                  [&](Index o, Index patch) { return read(ctx, 0, g.y(o, patch)); });
  multiply_patches(
      ctx, dy, bias ? 1 : g.channels * g.window,
      [&](Index patch, Index tap) { return bias ? 1 : read(ctx, 1, g.x_under(tap, patch)); },
      [&](Index o, Index tap, ProductSum<Real>& sum) {
        ctx.put_product(bias ? g.number * g.filters + o : g.w(o, tap), sum, ctx.repeats);
      });
}

template <class Real>
void each_group(const ReferenceContext<Real>& ctx,
                void (*compute)(const ReferenceContext<Real>&, const Group&)) {
  for (Index group = 0; group < ctx.sizes.integer("groups"); ++group)
    compute(ctx, Group(ctx.sizes, group));
}

// Half of the cases have one group, no dilation and a stride of 1, which is all that many kernels
// take.
void draw(Sizes& sizes, int kind, Random& random) {
  const Shape image = draw_image(kind, random);
  const bool single = kind == single_element_kind;
  const bool plain = random.one_in(2) || single;
  const bool small = element_count(image) < 200 && !single;
  sizes.choose('N', image[0]);

  Index groups = random.pick(std::array{1, 2, 2, 3});
  for (const char letter : {'C', 'O'})
    groups = std::gcd(groups, sizes.has(letter) ? sizes[letter] : 0);
  if (plain || !small) groups = 1;
  if (sizes.has('C') && sizes.has('c'))
    groups = std::max<Index>(sizes['C'] / std::max<Index>(sizes['c'], 1), 1);
  groups = sizes.choose_integer("groups", groups);
  sizes.choose('C', groups * (sizes.has('c') ? sizes['c'] : image[1]));
  const Index filters = kind == 7 || kind == 13 ? around_width(random, 3, 4)
                        : kind == 10            ? 8
                                                : random.between(1, small ? 4 : 2);
  sizes.choose('O', single ? groups : groups * filters);

  const auto along = [&](const ImageAxis& axis, char letter, const char* dilation_name,
                         Index places) {
    const Index any_dilation = random.pick(std::array{1, 1, 2, 3});
    const Index dilation = sizes.choose_integer(dilation_name, plain ? 1 : any_dilation);
    const Index wanted = random.pick(std::array{1, 2, 3, 3, small ? 5 : 3, 3, kind == 1 ? 7 : 1});
    const Index taps =
        sizes.choose(letter, single ? 1 : taps_that_fit(sizes, axis, wanted, dilation));
    draw_window(sizes, axis, dilation * (taps - 1) + 1, single ? 0 : std::max<Index>(taps / 2, 2),
                places, plain, random);
  };
  along(vertical, 'R', "dilation_h", image[2]);
  along(horizontal, 'S', "dilation_w", image[3]);
}

void rules(Sizes& sizes) {
  const Index groups = sizes.integer("groups");
  sizes.require(sizes['C'] > 0 && sizes['O'] > 0, "C and O must be at least 1");
  sizes.require(sizes['C'] % groups == 0 && sizes['O'] % groups == 0, "groups must divide C and O");
  sizes.derive('c', sizes['C'] / groups, "C / groups");
  Window(sizes, vertical, sizes['R'], sizes.integer("dilation_h")).derive(sizes, vertical);
  Window(sizes, horizontal, sizes['S'], sizes.integer("dilation_w")).derive(sizes, horizontal);
}

// The gradients visit both the pixels and the places of the window.
double gradient_work(const Sizes& sizes) {
  return product_of(sizes, "NOcRS") * std::max(product_of(sizes, "HW"), product_of(sizes, "PQ"));
}

const std::vector<Attribute> attributes{
    integer_attribute("stride_h", 1, 1),   integer_attribute("stride_w", 1, 1),
    integer_attribute("pad_h", 0, 0),      integer_attribute("pad_w", 0, 0),
    integer_attribute("dilation_h", 1, 1), integer_attribute("dilation_w", 1, 1),
    integer_attribute("groups", 1, 1)};

const Registration forward = composite({
    .signature = "conv2d(x[N,C,H,W], w[O,c,R,S], bias[O]) -> y[N,O,P,Q]",
    .description = {"the cross-correlation of x, padded with zeros, with each filter of w, plus "
                    "bias; c is C / groups",
                    "That of linear, with c R S terms. Winograd's method and the FFT are no sums "
                    "of those terms, and need .tolerance()",
                    "Only N may be 0. Not judged where an operand is NaN"},
    .attributes = attributes,
    .families = product_families("rlb"),
    .draw = draw,
    .rules = rules,
    .compute = [](const auto& ctx) { each_group(ctx, convolve); },
    .row = AxisNames{"c", "R", "S"},
    .long_axes = AxisNames{"N"},
    .work = [](const Sizes& sizes) { return product_of(sizes, "NOPQcRS"); },
});

const Registration backward = composite({
    .signature =
        "conv2d_grad(dy[N,O,P,Q], x[N,C,H,W], w[O,c,R,S]) -> dx[N,C,H,W], dw[O,c,R,S], dbias[O]",
    .description = {"the gradients of conv2d", "That of matmul for each",
                    "A pixel that no window covers gets 0. Not judged where an operand is NaN"},
    .attributes = attributes,
    .families = product_families("lrr"),
    .draw = draw,
    .rules = rules,
    .compute =
        [](const auto& ctx) {
          ctx.output == 0 ? each_group(ctx, image_gradient) : each_group(ctx, parameter_gradient);
        },
    .row = AxisNames{"P", "Q"},
    .long_axes = AxisNames{"N"},
    .work = gradient_work,
});

}  // namespace
}  // namespace opsweep::reference::conv2d_op
