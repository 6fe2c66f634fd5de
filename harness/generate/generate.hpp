// From a case's name to the case. The result depends on the name alone.
#pragma once

#include "core/case_name.hpp"

namespace opsweep {

// Both throw BadInput where the suffixes break a rule of the operator or a limit.
CaseSpec spec_of(const CaseName& name);
Case generate(const CaseName& name, CodePath path = CodePath::fast);

// For a caller that has the name's spec already.
Case generate(const CaseName& name, CaseSpec spec, CodePath path = CodePath::fast);

}  // namespace opsweep
