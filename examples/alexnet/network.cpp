#include "examples/alexnet/network.hpp"

#include "reference/families/values.hpp"

namespace alexnet {
namespace {

Attributes convolution(double stride, double pad, double groups) {
  return {{"stride_h", stride},
          {"stride_w", stride},
          {"pad_h", pad},
          {"pad_w", pad},
          {"groups", groups}};
}

Attributes pooling(double kernel, double stride) {
  return {{"kernel_h", kernel}, {"kernel_w", kernel}, {"stride_h", stride}, {"stride_w", stride}};
}

}  // namespace

const std::vector<Layer>& layers() {
  static const Attributes lrn{{"size", 5}, {"alpha", 5e-4F}, {"beta", 0.75}, {"bias", 2}};
  static const std::vector<Layer> all{{"conv1", "conv2d", convolution(2, 2, 1), {16, 3, 5, 5}},
                                      {"relu1", "relu"},
                                      {"norm1", "lrn", lrn},
                                      {"pool1", "max_pool2d", pooling(3, 2)},
                                      {"conv2", "conv2d", convolution(1, 2, 2), {32, 8, 5, 5}},
                                      {"relu2", "relu"},
                                      {"norm2", "lrn", lrn},
                                      {"pool2", "max_pool2d", pooling(3, 2)},
                                      {"conv3", "conv2d", convolution(1, 1, 1), {48, 32, 3, 3}},
                                      {"relu3", "relu"},
                                      {"conv4", "conv2d", convolution(1, 1, 2), {48, 24, 3, 3}},
                                      {"relu4", "relu"},
                                      {"conv5", "conv2d", convolution(1, 1, 2), {32, 24, 3, 3}},
                                      {"relu5", "relu"},
                                      {"pool5", "max_pool2d", pooling(2, 1)},
                                      {"fc6", "linear", {}, {128, 128}},
                                      {"relu6", "relu"},
                                      {"drop6", "dropout", {{"ratio", 0.5}}},
                                      {"fc7", "linear", {}, {128, 128}},
                                      {"relu7", "relu"},
                                      {"drop7", "dropout", {{"ratio", 0.5}}},
                                      {"fc8", "linear", {}, {classes, 128}}};
  return all;
}

Array Data::uniform(const std::string& purpose, const Shape& shape, double reach) const {
  Random random(key_.with(purpose));
  return filled(dtype_, shape,
                [&](std::int64_t) { return reach * reference::signed_fraction(random); });
}

Array Data::images() const { return uniform("images", {batch_, 3, 32, 32}, 2); }

Array Data::labels() const {
  Random random(key_.with("labels"));
  return filled(DType::i64, {batch_}, [&](std::int64_t) { return random.between(0, classes - 1); });
}

Array Data::mask(const Layer& layer, const Shape& shape) const {
  Random random(key_.with(layer.name));
  return filled(DType::i8, shape, [&](std::int64_t) { return random.between(0, 1); });
}

Arrays Data::parameters(const Layer& layer) const {
  if (layer.weights.empty()) return {};
  const std::int64_t fan_in = element_count(layer.weights) / layer.weights[0];
  return {uniform(layer.name, layer.weights, std::sqrt(6.0 / static_cast<double>(fan_in))),
          uniform(layer.name + " bias", {layer.weights[0]}, 0.1)};
}

Array Data::momentum(const Layer& layer, const Shape& shape) const {
  return uniform(layer.name + " momentum", shape, 0.01);
}

Arrays inputs_of(const Layer& layer, const Array& x, const Data& data) {
  Arrays inputs = data.parameters(layer);
  const std::int64_t batch = x.shape()[0];
  inputs.insert(inputs.begin(), layer.is("linear") ? reshaped(x, {batch, x.size() / batch}) : x);
  if (layer.is("dropout")) inputs.push_back(data.mask(layer, x.shape()));
  return inputs;
}

}  // namespace alexnet
