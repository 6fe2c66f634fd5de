#pragma once

#include "core/family.hpp"
#include "reference/shapes/signature.hpp"

namespace opsweep::reference {

// The input families of a user's operator. They follow from its signature alone, and never change
// once released.
std::vector<Family> own_families(const Notation& notation, bool pointwise);

}  // namespace opsweep::reference
