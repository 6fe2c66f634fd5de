// The sizes at which real models use an operator.
#pragma once

#include <string>
#include <vector>

#include "core/attribute.hpp"
#include "core/shape.hpp"

namespace opsweep {

struct ModelShape {
  enum class Use {
    exact,   // as it stands, in contiguous tensors, which is what a fast path asks for
    ragged,  // a little longer, by a drawn amount, so that the last tile is not full
    varied,  // ragged, and with the layouts and axes that the kernel declares
  };

  Shape sizes;  // in the order of SizeRoles::roles
  Use use = Use::exact;
  bool in_f64 = true;          // no model runs in f64, and its reference is slow, so it gets fewer
  Attributes attributes = {};  // for the built-in operators that have them
  std::string family = {};     // if it is only for this one, and for operators that have it
};

// An operator's own table, for one whose signature does not show what its sizes are for.
struct ModelSizes {
  std::vector<std::string> axes;    // as the signature spells them, such as "D" or "B+1"
  std::vector<std::string> ragged;  // those that may have any length
  std::vector<ModelShape> shapes;   // by rising work; the last is large along every axis
};

}  // namespace opsweep
