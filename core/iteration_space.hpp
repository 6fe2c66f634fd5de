// How the axes of an operator's tensors belong together.
#pragma once

#include <memory>
#include <vector>

#include "core/attribute.hpp"
#include "core/shape.hpp"
#include "core/structure.hpp"

namespace opsweep {

// The operator's loop nest. Each axis of each tensor runs along one of the iteration space's axes,
// or has size 1 and is stretched. An output that lacks one of the iteration space's axes depends on
// all of it.
struct IterationSpace {
  using Axes = std::vector<int>;  // for each axis of a tensor, the iteration space's axis
  static constexpr int stretched = -1;

  Shape extents;
  std::vector<Axes> inputs;
  std::vector<Axes> outputs;
  Attributes attributes;  // all of them, with an axis counted from the front

  Axes row;         // the axes along which elements are combined, even in an output that has them
  Axes long_axes;   // those worth a case past 65,535
  int batch = -1;   // an axis along which the case can be repeated, if there is one
  double work = 0;  // the terms of all its sums, and `overhead`
  double overhead = 0;                  // what a kernel spends beside them, in the same unit
  std::map<int, Structure> structures;  // by input
  std::shared_ptr<const void> solved;   // what the operator worked out here, for its own reference

  // Where a tensor has this axis of the iteration space, or -1.
  static int find(const Axes& axes, int axis);

  Shape shape(const Axes& axes) const;
  Shapes shapes(const std::vector<Axes>& tensors) const;

  // For each of the iteration space's axes, the stride of a row-major tensor along it; 0 where it
  // has none.
  Shape strides(const Axes& axes) const;

  // Those strides for the tensor `of`, taken along each axis of the tensor `along`.
  Shape strides_along(const Axes& of, const Axes& along) const;

  // The iteration space's coordinates of a tensor's element; -1 on the axes that the tensor lacks.
  Shape place(const Axes& axes, std::int64_t index) const;

  // The index of a tensor's element at those coordinates, with 0 taken for -1.
  std::int64_t index_at(const Axes& axes, const Shape& place) const;
};

// NumPy's broadcasting of these inputs, with no outputs yet. Throws BadInput.
IterationSpace broadcast_space(const Shapes& inputs);

}  // namespace opsweep
