// The operators and dtypes that have no kernel.
#pragma once

#include "harness/doctor/doctor.hpp"

namespace opsweep::doctor {

// A gap is a problem only where --kernel or --dtype asked for it.
Checks check_coverage(const std::vector<KernelEntry>& kernels, const Catalogue& catalogue,
                      const Request& request);

}  // namespace opsweep::doctor
