// What a kernel's declarations say of the size of an input's axis.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/declaration.hpp"
#include "core/shape.hpp"

namespace opsweep {

// The multiples of a number, within a range, and perhaps from a list.
struct SizeSet {
  std::int64_t multiple = 1;
  std::int64_t least = 0;
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
  std::optional<std::vector<std::int64_t>> listed = {};

  bool contains(std::int64_t size) const;
  bool empty() const;
  void intersect(const SizeSet& other);

  // The nearest multiples on each side of a size.
  std::int64_t round_up(std::int64_t size) const { return round_down(size + multiple - 1); }
  std::int64_t round_down(std::int64_t size) const { return size / multiple * multiple; }
};

struct InputAxis {
  int input = 0;
  int axis = 0;  // from the end if negative

  int least_rank() const { return axis < 0 ? -axis : axis + 1; }
  int axis_in(const Shape& shape) const;

  // Nothing where the input has no such axis.
  std::optional<std::int64_t> size_in(const Shapes& inputs) const;

  bool operator==(const InputAxis&) const = default;
};

struct AxisRule {
  Declaration source;
  std::vector<InputAxis> axes;  // which all have one size
  SizeSet sizes = {};

  bool allows(const Shapes& inputs) const;
};

}  // namespace opsweep
