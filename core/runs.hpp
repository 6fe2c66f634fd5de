// Visits a stretch of a shape in row-major order, a run of its innermost elements at a time.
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
      if (rank_ > 0 && strides[axis] == axes_[rank_ - 1].stride * axes_[rank_ - 1].extent) {
        axes_[rank_ - 1].extent *= shape[axis];
      } else {
        axes_[rank_++] = {shape[axis], strides[axis]};
      }
    }
  }

  // Calls visit(place among the `count`, offset, length, stride).
  template <class Visit>
  void each(std::int64_t first, std::int64_t count, Visit visit) const {
    for (std::int64_t done = 0; done < count;) {
      std::int64_t rest = first + done;
      std::int64_t offset = 0;
      const std::int64_t left = axes_[0].extent - rest % axes_[0].extent;
      for (int axis = 0; axis < rank_; rest /= axes_[axis++].extent)
        offset += rest % axes_[axis].extent * axes_[axis].stride;
      const std::int64_t length = std::min(left, count - done);
      visit(done, offset, length, axes_[0].stride);
      done += length;
    }
  }

  // So many of the table's elements, as the strides lay them along the shape.
  template <class From, class To>
  void spread(const From* table, std::int64_t first, std::int64_t count, To* to) const {
    each(first, count,
         [&](std::int64_t at, std::int64_t offset, std::int64_t n, std::int64_t step) {
           if (step == 0) return void(std::fill_n(to + at, n, table[offset]));
           if (step == 1) return void(std::copy_n(table + offset, n, to + at));
           for (std::int64_t i = 0; i < n; ++i) to[at + i] = table[offset + i * step];
         });
  }

 private:
  struct Axis {
    std::int64_t extent = 1, stride = 0;
  };
  std::array<Axis, max_rank> axes_{};  // innermost first
  int rank_ = 0;
};

}  // namespace opsweep
