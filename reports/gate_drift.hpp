// The ways in which a kernel can go on passing while its check or its accuracy gets worse. Each
// result is a phrase that follows the kernel's name.
#pragma once

#include "reports/results.hpp"

namespace opsweep {

// Declarations that narrow or loosen the test and are new, and those that widened it and are gone.
std::vector<std::string> weakened_declarations(const std::vector<Declaration>& before,
                                               const std::vector<Declaration>& now);

// These two allow for the chance differences between sweeps under different seeds.
std::optional<std::string> less_judged(const KernelResult& before, const KernelResult& now);
std::optional<std::string> crept_error(const KernelResult& before, const KernelResult& now);

}  // namespace opsweep
