// The budgets of work against which a sweep chooses shapes. Work is estimated from the case alone,
// so the choice is the same on any machine and device, under any load.
#pragma once

#include "core/case.hpp"

namespace opsweep {

// What it takes to generate, simulate and judge a case. The unit is about a nanosecond of one core.
double work_of(const Operator& op, DTypes dtype, const IterationSpace& space);
inline double work_of(const CaseSpec& spec) { return work_of(*spec.op, spec.dtype, spec.space); }

namespace budget {

constexpr double small_case = 0x1p24;  // one of the many whose shapes a seed draws
constexpr double model_case = 0x1p30;  // one of the few that have a real model's sizes
constexpr double limit = 0x1p35;       // one that a kernel's declarations leave no smaller

// For all the drawn cases of a default sweep. A kernel that has only costly ones gets fewer.
constexpr double drawn_cases = 0x1p33;

}  // namespace budget

// Whether a sweep can afford a few cases of this size.
inline bool fits_budget(const CaseSpec& spec) { return work_of(spec) <= budget::model_case; }

}  // namespace opsweep
