// How a user's reference is to be called for one output of one case, and what comes of it.
#pragma once

#include <span>
#include <string>

#include "core/accuracy.hpp"
#include "core/shape.hpp"

namespace opsweep::reference {

// The reference is called once for each place in `loop`, with a slice of each tensor.
struct LoopNest {
  struct Tensor {
    std::string name;
    std::int32_t dtype = 0;
    Shape strides;  // along the loop
    Shape slice;
    int shared = 0;  // every call has the same slice, so an output starts at 0 and is added to
    void fields(auto& io) { io(name, dtype, strides, slice, shared); }
  };

  Shape loop;
  std::vector<Tensor> tensors;  // inputs first
  std::vector<double> attributes;
  std::int32_t inputs = 0;
  std::int32_t output = 0;
  std::int32_t dtype = 0;  // the float type that the kernel's arithmetic follows from
  void fields(auto& io) { io(loop, tensors, attributes, inputs, output, dtype); }
};

// The integer quotient of two exact numbers. A careful kernel gets it right from the sign of a
// fused remainder, so the other side is a `wrong_step`. At any other step, both sides pass.
struct IntegerQuotient {
  double dividend = 0;
  double divisor = 0;  // 0 where there is no such quotient
  bool truncates = false;
};

struct Outcome {
  Expected expected;
  IntegerQuotient quotient;
  std::int64_t steps_so_far = 0;  // the reference's reads and operations
};

// Takes an output's elements in order.
using OutcomeSink = std::function<void(std::span<const Outcome>)>;

}  // namespace opsweep::reference
