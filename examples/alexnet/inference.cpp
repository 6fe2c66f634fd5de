#include "examples/alexnet/passes.hpp"

namespace alexnet {
namespace {

using Index = std::int64_t;

// Symmetric, with one scale for the tensor, from its largest element.
struct Quantized {
  Quantized(const Layer& layer, const Array& array, const Run& run)
      : scale(scale_of(array)),
        levels(run(layer.name, call("quantize", {array}, {{"scale", scale}}))[0]) {}

  static double scale_of(const Array& array) {
    double largest = 1e-6;
    for (Index i = 0; i < array.size(); ++i) largest = std::max(largest, std::abs(at(array, i)));
    return static_cast<float>(largest / 127);
  }

  double scale;
  Array levels;
};

// A convolution as one i8 matrix product for each group; a dense layer is one on 1 x 1 images. The
// host gathers the patches, and scales the i32 sums.
Array quantized_layer(const Layer& layer, const Arrays& inputs, const Run& run) {
  const Case whole = call(layer.op, inputs, layer.attributes);
  const auto as_image = [](Shape shape) {
    shape.resize(4, 1);
    return shape;
  };
  const auto attribute = [&](const char* name, Index otherwise) {
    return layer.is("linear") ? otherwise : static_cast<Index>(whole.attributes.at(name));
  };
  const Shape xs = as_image(inputs[0].shape()), ws = as_image(layer.weights),
              ys = as_image(whole.spec().outputs[0]);
  const Index stride = attribute("stride_h", 1), pad = attribute("pad_h", 0),
              groups = attribute("groups", 1);
  const Index filters = ws[0] / groups, taps = ws[1] * ws[2] * ws[3], places = ys[2] * ys[3],
              patches = xs[0] * places;

  const Quantized x(layer, inputs[0], run);
  const Quantized w(layer, inputs[1], run);
  Arrays sums;
  for (Index group = 0; group < groups; ++group) {
    const Array columns = filled(DType::i8, {taps, patches}, [&](Index i) {
      const Shape tap = coordinates({ws[1], ws[2], ws[3]}, i / patches);
      const Index place = i % places;
      const Index row = place / ys[3] * stride - pad + tap[1],
                  column = place % ys[3] * stride - pad + tap[2];
      if (row < 0 || row >= xs[2] || column < 0 || column >= xs[3]) return 0.0;
      return at(
          x.levels,
          ((i % patches / places * xs[1] + group * ws[1] + tap[0]) * xs[2] + row) * xs[3] + column);
    });
    sums.push_back(run(
        layer.name,
        call("matmul",
             {w.levels.gather({filters, taps}, {taps, 1}, group * filters * taps), columns}))[0]);
  }
  return filled(inputs[0].dtype(), whole.spec().outputs[0], [&](Index i) {
    const Index filter = i / places % ws[0];
    const Index patch = i / places / ws[0] * places + i % places;
    return at(sums[filter / filters], filter % filters * patches + patch) * x.scale * w.scale +
           at(inputs[2], filter);
  });
}

}  // namespace

Arrays forward_pass(const Data& data, const Run& run, bool in_i8) {
  Arrays outputs;
  Array x = data.images();
  for (const Layer& layer : layers()) {
    if (layer.is("dropout")) continue;
    const Arrays inputs = inputs_of(layer, x, data);
    x = in_i8 && !layer.weights.empty()
            ? quantized_layer(layer, inputs, run)
            : run(layer.name, call(layer.op, inputs, layer.attributes))[0];
    outputs.push_back(x);
  }
  return outputs;
}

}  // namespace alexnet
