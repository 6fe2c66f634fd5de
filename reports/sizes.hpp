// The sizes that a kernel's cases had.
#pragma once

#include "core/shape.hpp"

namespace opsweep {

// The least and the greatest size along each axis. Where the cases differ in rank, their axes are
// matched from the last, as in broadcasting.
struct InputSizes {
  std::string name;
  Shape least = {};
  Shape most = {};

  void add(const Shape& lower, const Shape& upper);
};

struct LargestCase {
  std::int64_t elements = 0;  // in its largest tensor
  Shapes shapes = {};         // of its inputs
  std::string name = {};

  auto operator<=>(const LargestCase&) const = default;
};

struct TestedSizes {
  std::vector<InputSizes> inputs;
  LargestCase largest;

  bool empty() const { return inputs.empty(); }
  void add(const TestedSizes& other);
};

// "x[1-65600, 1-50257], w[1-50257]; largest x[16,50257], w[50257]"
std::string sizes_text(const TestedSizes& sizes);

}  // namespace opsweep
