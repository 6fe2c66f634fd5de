// Visits part of a shape in row-major order, a run of its innermost elements at a time.
#pragma once

#include <algorithm>

#include "core/shape.hpp"

namespace opsweep {

class Runs {
 public:
  // Axes that the strides go straight through become one, so that runs are long.
  Runs(const Shape& shape, const Shape& strides) {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) continue;
      // NOLINTNEXTLINE(bugprone-branch-clone): they differ
      if (rank_ > 0 && strides[axis] == axes_[rank_ - 1].stride * axes_[rank_ - 1].extent) {
        axes_[rank_ - 1].extent *= shape[axis];
      } else {
        axes_[rank_++] = {shape[axis], strides[axis]};
      }
    }
  }

  struct Run {
    std::int64_t offset, length, step;
  };

  // The one that starts at this element, cut to `most` elements.
  Run at(std::int64_t index, std::int64_t most) const {
    Run run{0, std::min(axes_[0].extent - index % axes_[0].extent, most), axes_[0].stride};
    int axis = 0;
    for (; axis + 1 < rank_; index /= axes_[axis++].extent)
      run.offset += index % axes_[axis].extent * axes_[axis].stride;
    run.offset += index * axes_[axis].stride;
    return run;
  }

 private:
  struct Axis {
    std::int64_t extent = 1, stride = 0;
  };
  std::array<Axis, max_rank> axes_{};  // innermost first
  int rank_ = 0;
};

}  // namespace opsweep
