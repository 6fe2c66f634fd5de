#include "simulator/engine/non_finite/products.hpp"

#include <fmt/core.h>

#include <cmath>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

std::vector<TaggedValue> read_cells(const CellPlaces& places, Type type, const Origins& origins) {
  std::vector<TaggedValue> cells;
  cells.reserve(places.size());
  for (const std::byte* place : places) cells.push_back(origins.read(place, type));
  return cells;
}

// `terms` has a row of A, then a column of B, and then the addend.
Finding describe_cell(const ProductEvent& event, double result,
                      std::span<const TaggedValue> terms) {
  const MatrixProduct& product = event.product;
  const size_t k = product.shape.k;
  const auto magnitude = [&](size_t i) { return std::abs(terms[i].value * terms[k + i].value); };
  size_t largest = 0;
  for (size_t i = 1; i < k && !std::isnan(magnitude(largest)); ++i) {
    if (!(magnitude(i) <= magnitude(largest))) largest = i;
  }
  const auto text = [&](double value) { return value_text(value, product.d); };
  return event.warp.finding(
      event.instruction, 0, FindingKind::non_finite,
      fmt::format("{} made {} from {} and {} products, such as {} * {}", event.mnemonic,
                  text(result), text(terms.back().value), k, text(terms[largest].value),
                  text(terms[k + largest].value)));
}

}  // namespace

TaggedProduct::TaggedProduct(const ProductEvent& event, const Origins& origins)
    : a_(read_cells(event.a, event.product.a, origins)),
      b_(read_cells(event.b, event.product.b, origins)),
      c_(read_cells(event.c, event.product.c, origins)) {
  c_.resize(event.d.size());
}

void TaggedProduct::tag_result(const ProductEvent& event, Origins& origins) const {
  const auto [m, n, k] = event.product.shape;
  for (size_t cell = 0; cell < event.d.size(); ++cell) {
    const double result = value_at(event.d[cell], event.product.d);
    Tag tag = 0;
    if (!std::isfinite(result)) {
      const auto row = std::span(a_).subspan(cell / n * k, k);
      const auto column = std::span(b_).subspan(cell % n * k, k);
      std::vector<TaggedValue> terms(row.begin(), row.end());
      terms.insert(terms.end(), column.begin(), column.end());
      terms.push_back(c_[cell]);
      tag = origins.derive(result, terms, [&] { return describe_cell(event, result, terms); });
    }
    origins.set(event.d[cell], size_of(event.product.d), tag);
  }
}

}  // namespace opsweep::sim
