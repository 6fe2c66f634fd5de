// Gives a case the sizes of a real model, as nearly as its kernel and the budget allow.
#pragma once

#include "core/case_name.hpp"
#include "core/declarations.hpp"
#include "harness/generate/model_shapes.hpp"

namespace opsweep {

// The attempts after which a predicate has been offered every rank and every rounding, twice.
constexpr int model_attempts = 40;

// Pins the shapes. Later attempts have other ranks and rounder sizes, in case a predicate wants
// those. The case may have `granted_work`, even if the budget is less. Throws BadInput.
void pin_model_shape(CaseName& name, const SizeRoles& roles, const ModelShape& model,
                     const std::vector<AxisRule>& rules, int attempt, double granted_work,
                     Random& random);

}  // namespace opsweep
