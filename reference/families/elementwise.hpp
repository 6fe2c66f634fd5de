// The input families of the elementwise operators. docs/cases.md describes each.
#pragma once

#include "core/family.hpp"

namespace opsweep::reference {

// For (a, b): each adds its own hard inputs to dense, wide, special, whole and close.
std::vector<Family> comparison_families();
std::vector<Family> arithmetic_families();
std::vector<Family> quotient_families();
std::vector<Family> division_families();
std::vector<Family> power_families();

// For (x): each adds its own hard inputs to dense, wide, special, mixed and every.
std::vector<Family> rounding_families();
std::vector<Family> exponential_families();
std::vector<Family> logarithm_families();
std::vector<Family> periodic_families();
std::vector<Family> cast_families();

// Families of the operands, with a dy put before them.
std::vector<Family> with_upstream_gradient(std::vector<Family> families);

}  // namespace opsweep::reference
