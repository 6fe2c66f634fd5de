// Families that put hard values in one input at a time. These never change once released.
#pragma once

#include "reference/families/row_values.hpp"
#include "reference/shapes/signature.hpp"

namespace opsweep::reference {

// Adds large_X and nonfinite_X for each float input X. Their other inputs are as in the first
// family. nonfinite_X gets an ordinary family's share of a sweep, and large_X half of that.
std::vector<Family> with_hard_values(std::vector<Family> families,
                                     const ParsedSignature& signature);

Bits large_value(Draw& draw);
Bits nonfinite_value(Draw& draw);

// What the elements of one row share, for those two and their SIMD variants.
struct NonfiniteRun {
  Bits value = 0;
  std::int64_t first = 0, end = 0;  // columns
};
NonfiniteRun nonfinite_run(const Draw& draw);
int large_exponent(const Draw& draw);

// An integer whose every bit is random, or an ordinary float. An i64 has 53 random bits in any
// place, so that a reference can hold it exactly.
Bits full_width_value(Draw& draw);

}  // namespace opsweep::reference
