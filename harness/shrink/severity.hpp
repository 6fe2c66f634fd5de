// Keeps the error of a shrunk case plain, so that it does not read like a matter of a few ULP.
#pragma once

#include "harness/shrink/shrink.hpp"

namespace opsweep {

// Whether a simpler failure still shows most of the error of the one that it came from.
bool keeps_error(const Failure& simpler, const Failure& source);

// The same small elementwise case, with its operands scaled by the nearest power of 16 at which the
// result has no correct digit. Nothing if it has none already, or if no scale does that.
std::optional<Failure> with_gross_error(const Failure& failure, const Attempt& attempt);

}  // namespace opsweep
