// The sizes of real models that a sweep tries, for each kind of operator.
#pragma once

#include "harness/generate/size_roles.hpp"

namespace opsweep {

struct ModelShape {
  enum class Use {
    exact,   // as it stands, in contiguous tensors, which is what a fast path asks for
    ragged,  // a little longer, by a drawn amount, so that the last tile is not full
    varied,  // ragged, and with the layouts and axes that the kernel declares
  };

  Shape sizes;  // in the order of SizeRoles::Kind
  Use use = Use::exact;
  bool in_f64 = true;          // no model runs in f64, and its reference is slow, so it gets fewer
  Attributes attributes = {};  // for the built-in operators that have them
};

// Roughly by rising work, so that a fault is first seen in the smallest case that has it. The last
// is large along every axis.
std::vector<ModelShape> model_shapes(SizeRoles::Kind kind, DTypes dtype);

}  // namespace opsweep
