#include "harness/generate/model_shapes.hpp"

#include <algorithm>

namespace opsweep {
namespace {

using Table = std::vector<ModelShape>;
using enum ModelShape::Use;
constexpr bool not_f64 = false;

// Head sizes, then the hidden and feed-forward widths of the BERT, GPT-2, Llama, Mistral, Qwen,
// Gemma and DeepSeek families.
constexpr std::int64_t widths[] = {64,   128,  256,  384,   512,   768,   896,   1024,  1280,
                                   1536, 1600, 2048, 2304,  2560,  3072,  3584,  4096,  5120,
                                   6144, 7168, 8192, 11008, 12288, 13824, 14336, 16384, 28672};
// Those of BERT, Llama 2, Mistral, GPT-2 as it is and padded, Llama 3, Qwen 2 and Gemma.
constexpr std::int64_t vocabularies[] = {30522, 32000, 32768, 50257, 50304, 128256, 151936, 256000};

// A grid is often capped at 4,096 blocks of 256 threads, or 1,024 of 1,024. This is just past that.
const ModelShape past_capped_grids{{257, 4096}};

Table by_elements(Table table) {
  std::ranges::stable_sort(table, {}, [](const auto& one) { return element_count(one.sizes); });
  return table;
}

Table flat_shapes() {
  Table table{past_capped_grids, {{3, 2048}, varied}, {{33, 1024}, varied, not_f64}};
  for (const std::int64_t width : {768, 1024, 2048, 3072, 4096, 5120, 8192, 11008, 14336})
    table.push_back({{2, width}, exact, width <= 4096});
  for (std::int64_t length = 1 << 12; length <= 1 << 17; length *= 2)
    table.push_back({{1, length}, ragged, length <= 1 << 14});
  return by_elements(table);
}

Table row_shapes() {
  Table table{{past_capped_grids.sizes, exact, not_f64},
              {{3, 2048}, varied},
              {{2, 8192}, varied},
              {{33, 1024}, varied},
              {{2049, 64}, exact}};
  for (const std::int64_t width : widths) table.push_back({{width <= 4096 ? 5 : 2, width}});
  for (const std::int64_t width : vocabularies)
    table.push_back({{2, width}, exact, width == 32000 || width == 50257});
  for (std::int64_t width = 1 << 9; width <= 1 << 16; width *= 2)
    table.push_back({{width <= 4096 ? 3 : 2, width}, ragged, width <= 1 << 14});
  // A softmax whose maximum misses one warp's part is right, unless a row's outlier lies there. So
  // it takes many rows, at widths for which a kernel uses several warps.
  for (const std::int64_t width : {1024, 4096})
    table.push_back({{40, width}, ragged, true, {}, "outlier"});
  return by_elements(table);
}

// A model's own products have 2^34 terms or more. So each of these has a model's size along one
// axis, or several tiles along all three.
Table product_shapes() {
  Table table{{{128, 128, 128}}, {{128, 128, 64}, varied}};
  for (const std::int64_t width : {768, 1024, 2048, 3072, 4096, 5120, 8192, 11008, 14336}) {
    table.push_back({{4, 16, width}, exact, width <= 4096});
    table.push_back({{4, width, 32}, exact, width == 1024 || width == 4096});
  }
  table.insert(table.end(), {{{1, 1024, 768}, exact, not_f64},
                             {{2, 32000, 16}, exact, not_f64},
                             {{2048, 64, 64}, exact, not_f64},
                             {{256, 256, 64}, ragged, not_f64},
                             {{256, 256, 96}},
                             {{256, 256, 288}, exact, not_f64},
                             {{128, 128, 4096}, exact, not_f64},
                             {{512, 512, 160}, exact, not_f64},
                             {{1152, 1024, 48}, exact, not_f64}});
  return table;
}

// A causal mask hides most of the keys from a few queries, so it goes with equal lengths.
Table attention_shapes() {
  const Attributes causal{{"causal", 1}};
  const Attributes full{{"causal", 0}};
  return {{{80, 80, 80}, exact, not_f64, full},       {{96, 96, 96}, exact, not_f64, causal},
          {{128, 128, 32}, exact, not_f64, full},     {{128, 128, 64}, exact, true, full},
          {{128, 128, 128}, exact, true, causal},     {{1, 4096, 128}, exact, not_f64, full},
          {{1, 8192, 64}, ragged, not_f64, full},     {{4, 2048, 64}, ragged, true, full},
          {{2, 1024, 256}, ragged, true, full},       {{16, 256, 128}, varied, true, full},
          {{128, 128, 64}, ragged, not_f64, causal},  {{128, 128, 256}, exact, not_f64, causal},
          {{256, 256, 128}, exact, not_f64, full},    {{576, 576, 64}, exact, not_f64, causal},
          {{1088, 1088, 16}, exact, not_f64, causal}, {{128, 1152, 128}, exact, not_f64, full}};
}

ModelShape layer(std::int64_t channels, std::int64_t side, std::int64_t filters,
                 std::int64_t window, double stride, bool in_f64, ModelShape::Use use = exact) {
  const double pad = window > 1 ? 1 : 0;
  const double pool = window > 1 ? 3 : 2;
  return {{channels, side, side, filters, window, window},
          use,
          in_f64,
          {{"stride_h", stride},
           {"stride_w", stride},
           {"pad_h", pad},
           {"pad_w", pad},
           {"dilation_h", 1},
           {"dilation_w", 1},
           {"groups", 1},
           {"kernel_h", pool},
           {"kernel_w", pool}}};
}

// The channels of a ResNet's layers, mostly on smaller images than its own.
Table image_shapes() {
  return {layer(32, 8, 32, 3, 1, true, ragged), layer(256, 7, 64, 1, 1, true),
          layer(2048, 2, 64, 1, 1, not_f64),    layer(1024, 3, 128, 1, 1, not_f64),
          layer(512, 4, 256, 1, 2, not_f64),    layer(64, 14, 512, 1, 2, not_f64),
          layer(3, 224, 4, 3, 2, not_f64),      layer(3, 32, 64, 7, 2, true),
          layer(64, 14, 64, 3, 1, not_f64),     layer(128, 7, 128, 3, 1, not_f64),
          layer(2, 130, 64, 1, 1, not_f64)};
}

}  // namespace

std::vector<ModelShape> model_shapes(const Operator& op, SizeRoles::Kind kind, DTypes dtype) {
  Table table;
  switch (kind) {
    case SizeRoles::Kind::flat: table = flat_shapes(); break;
    case SizeRoles::Kind::rows: table = row_shapes(); break;
    case SizeRoles::Kind::product: table = product_shapes(); break;
    case SizeRoles::Kind::attention: table = attention_shapes(); break;
    case SizeRoles::Kind::image: table = image_shapes(); break;
    case SizeRoles::Kind::listed: table = op.model_sizes.shapes; break;
  }
  if (dtype.input == DType::f64) std::erase_if(table, [](const auto& one) { return !one.in_f64; });
  std::erase_if(table, [&](const ModelShape& one) {
    return !one.family.empty() && !op.has_family(one.family, dtype);
  });
  return table;
}

}  // namespace opsweep
