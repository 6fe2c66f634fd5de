// Cuts a case's sizes until its work is within a budget.
#pragma once

#include "core/axis_rule.hpp"
#include "core/case_name.hpp"

namespace opsweep {

// The longest axis is cut first, and the rules stay met. An axis with a list of sizes keeps its
// own. Where those make even the smallest case costly, the result may have three times its work, so
// that it still has several rows.
IterationSpace fitted(const Operator& op, DTypes dtype, IterationSpace space,
                      const std::vector<AxisRule>& rules, double most_work);

// The same for a name, whose shapes it pins.
void fit(CaseName& name, const CaseSpec& spec, const std::vector<AxisRule>& rules,
         double most_work);

}  // namespace opsweep
