// A window that slides over an image, as in convolution and pooling.
#pragma once

#include "reference/shapes/sizes.hpp"

namespace opsweep::reference {

// The names of one image axis's sizes and attributes.
struct ImageAxis {
  char image, result;
  const char* stride;
  const char* pad;
  const char* formula;
};

inline constexpr ImageAxis vertical{'H', 'P', "stride_h", "pad_h",
                                    "(H + 2 pad_h - the window's height) / stride_h + 1"};
inline constexpr ImageAxis horizontal{'W', 'Q', "stride_w", "pad_w",
                                      "(W + 2 pad_w - the window's width) / stride_w + 1"};

// Along one axis.
struct Window {
  Window(const Sizes& sizes, const ImageAxis& axis, std::int64_t tap_count,
         std::int64_t spacing = 1)
      : extent(sizes[axis.image]),
        stride(sizes.integer(axis.stride)),
        pad(sizes.integer(axis.pad)),
        taps(tap_count),
        dilation(spacing) {}

  std::int64_t span() const { return dilation * (taps - 1) + 1; }
  std::int64_t places() const { return (extent + 2 * pad - span()) / stride + 1; }

  // The pixel under a tap when the window is at a place; -1 in the padding.
  std::int64_t pixel(std::int64_t place, std::int64_t tap) const {
    const std::int64_t at = place * stride - pad + tap * dilation;
    return at >= 0 && at < extent ? at : -1;
  }

  // The place at which a tap is over a pixel, or -1.
  std::int64_t place(std::int64_t pixel, std::int64_t tap) const {
    const std::int64_t shift = pixel + pad - tap * dilation;
    return shift >= 0 && shift % stride == 0 && shift / stride < places() ? shift / stride : -1;
  }

  // Throws BadInput.
  void derive(Sizes& sizes, const ImageAxis& axis) const {
    sizes.require(extent > 0 && taps > 0, "the image and the window must not be empty");
    sizes.require(span() <= extent + 2 * pad, "the window must fit in the padded image");
    sizes.derive(axis.result, places(), axis.formula);
  }

  std::int64_t extent, stride, pad, taps, dilation;
};

// Chooses a stride, padding of at most `most_pad`, and an image on which a window of this span has
// about so many places. Some pixels may be left over at its end.
inline void draw_window(Sizes& sizes, const ImageAxis& axis, std::int64_t span,
                        std::int64_t most_pad, std::int64_t places, bool plain, Random& random) {
  const std::int64_t any_stride = random.between(1, 3);
  const std::int64_t stride = sizes.choose_integer(axis.stride, plain ? 1 : any_stride);
  if (sizes.has(axis.result)) places = sizes[axis.result];
  const std::int64_t padded = (places - 1) * stride + span + random.between(0, stride - 1);
  const std::int64_t any_pad = random.between(0, most_pad);
  const std::int64_t pad =
      sizes.choose_integer(axis.pad, std::clamp<std::int64_t>((padded - 1) / 2, 0, any_pad));
  sizes.choose(axis.image, std::max<std::int64_t>(padded - 2 * pad, 1));
}

// The most taps, up to `wanted`, that an image that is given has room for without padding.
inline std::int64_t taps_that_fit(const Sizes& sizes, const ImageAxis& axis, std::int64_t wanted,
                                  std::int64_t dilation = 1) {
  if (!sizes.has(axis.image)) return wanted;
  return std::clamp<std::int64_t>((sizes[axis.image] - 1) / dilation + 1, 1, wanted);
}

}  // namespace opsweep::reference
