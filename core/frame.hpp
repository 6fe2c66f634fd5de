// How the axes of an operator's tensors belong together.
#pragma once

#include <vector>

#include "core/shape.hpp"

namespace opsweep {

// The operator's loop nest. Each axis of each tensor runs along one of the frame's axes, or has
// size 1 and is stretched. An output that lacks one of the frame's axes is a sum over it.
struct Frame {
  using Axes = std::vector<int>;  // for each axis of a tensor, the frame's axis
  static constexpr int stretched = -1;

  Shape extents;
  std::vector<Axes> inputs;
  std::vector<Axes> outputs;

  Shape shape(const Axes& axes) const;
  Shapes shapes(const std::vector<Axes>& tensors) const;

  // For each of the frame's axes, the stride of a row-major tensor along it; 0 where it has none.
  Shape strides(const Axes& axes) const;

  // Those strides for the tensor `of`, taken along each axis of the tensor `along`.
  Shape strides_along(const Axes& of, const Axes& along) const;

  // The frame's coordinates of a tensor's element; -1 on the axes that the tensor lacks.
  Shape place(const Axes& axes, std::int64_t index) const;

  // The index of a tensor's element at those coordinates, with 0 taken for -1.
  std::int64_t index_at(const Axes& axes, const Shape& place) const;
};

// NumPy's broadcasting of these inputs, with no outputs yet. Throws BadInput.
Frame broadcast_frame(const Shapes& inputs);

}  // namespace opsweep
