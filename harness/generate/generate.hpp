// From a case's name to the case. The result depends on the name alone.
#pragma once

#include "core/case_name.hpp"

namespace opsweep {

// Both throw BadInput where the suffixes break a rule of the operator or a limit.
Outline outline_of(const CaseName& name);
Case generate(const CaseName& name);

}  // namespace opsweep
