// The input families of the elementwise operators. docs/cases.md describes each.
#pragma once

#include "core/family.hpp"

namespace opsweep::reference {

// For (a, b): each adds its own hard places to dense, wide, special, whole and close.
std::vector<Family> comparison_families();
std::vector<Family> arithmetic_families();
std::vector<Family> quotient_families();
std::vector<Family> power_families();

// For (x).
std::vector<Family> rounding_families();

// A family of (a, b), extended to (dy, a, b).
Family with_upstream_gradient(Family family);

}  // namespace opsweep::reference
