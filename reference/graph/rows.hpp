// Visits a shape a row at a time, and follows several tensors that each have strides along it.
// Unlike Walk it takes any rank, as the windows of a convolution need.
#pragma once

#include <algorithm>

#include "core/shape.hpp"
#include "reference/graph/tensor.hpp"

namespace opsweep::reference::graph {

// Those of a row-major tensor along a shape that it broadcasts to.
inline Shape broadcast_strides(const Shape& own, const Shape& shape) {
  Shape strides(shape.size());
  Index stride = 1;
  for (std::size_t back = 1; back <= own.size(); ++back) {
    const Index extent = own[own.size() - back];
    strides[shape.size() - back] = extent == 1 ? 0 : stride;
    stride *= extent;
  }
  return strides;
}

template <std::size_t count>
class Rows {
 public:
  using Offsets = std::array<Index, count>;

  // Axes that every tensor goes straight through become one, so that rows are long.
  Rows(const Shape& shape, const std::array<Shape, count>& strides) : size_(element_count(shape)) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      Axis next{shape[axis]};
      bool continues = !axes_.empty();
      for (std::size_t k = 0; k < count; ++k) {
        next.strides[k] = strides[k][axis];
        continues = continues && next.strides[k] == axes_.back().strides[k] * axes_.back().extent;
      }
      continues ? void(axes_.back().extent *= next.extent) : axes_.push_back(next);
    }
    if (axes_.empty()) axes_.push_back({1});
  }

  // Calls visit(index, offsets) for each element, in row-major order.
  void each(auto visit) {
    const Axis inner = axes_[0];
    Offsets row{};
    for (Index first = 0; first < size_; first += inner.extent) {
      Offsets at = row;
      for (Index i = first; i < first + inner.extent; ++i) {
        visit(i, std::as_const(at));
        for (std::size_t k = 0; k < count; ++k) at[k] += inner.strides[k];
      }
      for (auto axis = axes_.begin() + 1; axis != axes_.end(); ++axis) {
        const bool wraps = ++axis->at == axis->extent;
        for (std::size_t k = 0; k < count; ++k)
          row[k] += axis->strides[k] * (wraps ? 1 - axis->extent : 1);
        if (!wraps) break;
        axis->at = 0;
      }
    }
  }

 private:
  struct Axis {
    Index extent;
    Offsets strides = {};
    Index at = 0;
  };

  Index size_;
  std::vector<Axis> axes_;  // innermost first
};

}  // namespace opsweep::reference::graph
