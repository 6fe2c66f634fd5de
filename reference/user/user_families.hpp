#pragma once

#include "core/family.hpp"
#include "reference/user/user_signature.hpp"

namespace opsweep::reference {

// The input families of a user's operator. They follow from its signature alone, and never change
// once released.
std::vector<Family> user_families(const UserSignature& parsed, bool pointwise);

}  // namespace opsweep::reference
