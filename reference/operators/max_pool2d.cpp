// Max pooling, in floor mode. The padding never wins.

#include "reference/composite.hpp"
#include "reference/shapes/window.hpp"

namespace opsweep::reference::max_pool2d_op {
namespace {

// The pixels under each place of the window in one plane, in row-major order.
class Pooling {
 public:
  explicit Pooling(const Sizes& sizes)
      : rows_(sizes, vertical, sizes.integer("kernel_h")),
        columns_(sizes, horizontal, sizes.integer("kernel_w")),
        planes(sizes['N'] * sizes['C']),
        pixels(sizes['H'] * sizes['W']),
        places(sizes['P'] * sizes['Q']) {}

  const std::vector<Index>& under(Index place) {
    const auto covered = [](const Window& window, Index at) {
      const Index first = at * window.stride - window.pad;
      return std::pair(std::max<Index>(first, 0), std::min(first + window.taps, window.extent));
    };
    const auto [top, bottom] = covered(rows_, place / columns_.places());
    const auto [left, right] = covered(columns_, place % columns_.places());
    found_.clear();
    for (Index row = top; row < bottom; ++row) {
      for (Index column = left; column < right; ++column)
        found_.push_back(row * columns_.extent + column);
    }
    return found_;
  }

 private:
  Window rows_, columns_;
  std::vector<Index> found_;

 public:
  const Index planes, pixels, places;
};

struct Winner {
  template <class Real>
  Winner(const ReferenceContext<Real>& ctx, int input, Index first,
         const std::vector<Index>& pixels)
      : pixel(pixels[0]), value(ctx.value(input, first + pixel)) {
    for (const Index other : pixels) {
      const double x = ctx.value(input, first + other);
      may_flush = may_flush || (std::isfinite(x) && ctx.operand(x).error > 0);
      both_zeros = both_zeros || (x == value && std::signbit(x) != std::signbit(value));
      if (!(x > value) && !std::isnan(x)) continue;
      pixel = other;
      value = x;
    }
  }

  Index pixel;
  double value;
  bool both_zeros = false;
  bool may_flush = false;
};

// Any of the pixels that tie in a window may be fed, so the gradient of each is left open.
template <class Real>
void leave_ties_open(const std::vector<Index>& pixels, auto ties,
                     std::vector<SumBound<Real>>& totals) {
  if (std::ranges::count_if(pixels, ties) < 2) return;
  for (const Index pixel : pixels) totals[pixel].unbounded = totals[pixel].unbounded || ties(pixel);
}

template <class Real>
void pool(const ReferenceContext<Real>& ctx) {
  Pooling pooling(ctx.sizes);
  for (Index at = 0; at < pooling.planes * pooling.places; ++at) {
    const Winner winner(ctx, 0, at / pooling.places * pooling.pixels,
                        pooling.under(at % pooling.places));
    winner.may_flush ? ctx.skip(at) : ctx.put_exactly(at, winner.value, winner.both_zeros);
  }
}

// Libraries differ on which pixel a window with a NaN, or with nothing but -inf, feeds.
template <class Real>
void unpool(const ReferenceContext<Real>& ctx) {
  Pooling pooling(ctx.sizes);
  std::vector<SumBound<Real>> totals;
  for (Index plane = 0; plane < pooling.planes; ++plane) {
    totals.assign(pooling.pixels, ctx.empty_sum());
    for (Index place = 0; place < pooling.places; ++place) {
      const std::vector<Index>& pixels = pooling.under(place);
      const Winner winner(ctx, 1, plane * pooling.pixels, pixels);
      const auto dy = ctx.at(0, plane * pooling.places + place);
      totals[winner.pixel].add(dy);
      const auto ties = [&](Index pixel) {
        return ctx.value(1, plane * pooling.pixels + pixel) == winner.value;
      };
      if (ctx.arithmetic.accuracy.any_tie_order) leave_ties_open(pixels, ties, totals);
      if (winner.value > -infinity && !winner.may_flush && std::isfinite(dy.magnitude())) continue;
      for (const Index pixel : pixels) totals[pixel].unbounded = true;
    }
    for (Index pixel = 0; pixel < pooling.pixels; ++pixel)
      ctx.put(plane * pooling.pixels + pixel, totals[pixel].result());
  }
}

void draw(Sizes& sizes, int kind, Random& random) {
  const Shape image = draw_image(kind, random);
  const bool single = kind == single_element_kind;
  sizes.choose('N', image[0]);
  sizes.choose('C', image[1]);
  const auto along = [&](const ImageAxis& axis, const char* kernel, Index places) {
    const Index wanted = random.pick(std::array{1, 2, 2, 3, 3, 4});
    const Index taps =
        sizes.choose_integer(kernel, single ? 1 : taps_that_fit(sizes, axis, wanted));
    draw_window(sizes, axis, taps, taps / 2, places, single, random);
  };
  along(vertical, "kernel_h", image[2]);
  along(horizontal, "kernel_w", image[3]);
}

void rules(Sizes& sizes) {
  for (const auto& [axis, kernel] : {std::pair(vertical, "kernel_h"), {horizontal, "kernel_w"}}) {
    sizes.require(2 * sizes.integer(axis.pad) <= sizes.integer(kernel),
                  "the padding must be at most half of the kernel");
    Window(sizes, axis, sizes.integer(kernel)).derive(sizes, axis);
  }
}

double work(const Sizes& sizes) {
  return product_of(sizes, "NCPQ") * std::min(sizes.number("kernel_h"), product_of(sizes, "H")) *
         std::min(sizes.number("kernel_w"), product_of(sizes, "W"));
}

const std::vector<Attribute> attributes{
    integer_attribute("kernel_h", 1), integer_attribute("kernel_w", 1),
    integer_attribute("stride_h", 1), integer_attribute("stride_w", 1),
    integer_attribute("pad_h", 0, 0), integer_attribute("pad_w", 0, 0)};

std::vector<Family> gradient_families() {
  std::vector<Family> families = with_other_inputs({{unit_value}}, order_families(false), {});
  families.push_back({"whole", {{small_integer}, {small_integer}}});
  return families;
}

const Registration forward = composite({
    .signature = "max_pool2d(x[N,C,H,W]) -> y[N,C,P,Q]",
    .description = {"the largest element under each place of the window", "Exact",
                    "NaN propagates. For +0 and -0, either passes. The padding never wins, and is "
                    "at most half of the kernel"},
    .attributes = attributes,
    .families = order_families(true),
    .adds_hard_values = false,
    .draw = draw,
    .rules = rules,
    .compute = [](const auto& ctx) { pool(ctx); },
    .row = AxisNames{"H", "W"},
    .long_axes = AxisNames{"N"},
    .work = work,
});

const Registration backward = composite({
    .signature = "max_pool2d_grad(dy[N,C,P,Q], x[N,C,H,W]) -> dx[N,C,H,W]",
    .description = {"each dy, added to the element that won its window",
                    "A sum over the windows that an element won",
                    "The first of ties wins, in row-major order. A window with a NaN, or with "
                    "nothing but -inf, is not judged"},
    .attributes = attributes,
    .families = gradient_families(),
    .draw = draw,
    .rules = rules,
    .compute = [](const auto& ctx) { unpool(ctx); },
    .row = AxisNames{"H", "W"},
    .long_axes = AxisNames{"N"},
    .work = work,
});

}  // namespace
}  // namespace opsweep::reference::max_pool2d_op
