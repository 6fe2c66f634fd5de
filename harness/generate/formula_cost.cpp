#include "harness/generate/formula_cost.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "reference/user/step_counter.hpp"

namespace opsweep {
namespace {

using reference::FormulaCost;
using reference::StepCounter;

// Of the axes that one call of the formula spans.
double longest_named_axis(const IterationSpace& space) {
  std::int64_t longest = 1;
  for (const int axis : space.row) longest = std::max(longest, space.extents[axis]);
  return static_cast<double>(longest);
}

// The most steps for each term, among a few cases whose longest axis is in this range.
std::optional<FormulaCost> counted(const Operator& op, const StepCounter& counter, double least,
                                   double most) {
  constexpr double most_terms = 1 << 14;
  CaseName name;
  name.op = &op;
  name.family = "dense";
  std::optional<FormulaCost> worst;
  for (int left = 4; left > 0 && name.seed < 256; ++name.seed) {
    std::optional<CaseSpec> spec;
    try {
      spec = spec_of(name);
    } catch (const BadInput&) {
      continue;
    }
    const double length = longest_named_axis(spec->space), terms = spec->space.work;
    if (length < least || length > most || terms < 1 || terms > most_terms) continue;
    --left;
    const double steps = static_cast<double>(counter.steps_for(generate(name))) / terms;
    if (steps > 0 && (!worst || steps > worst->steps)) worst = {steps, length};
  }
  return worst;
}

FormulaCost measure(const Operator& op, const StepCounter& counter) try {
  const auto small = counted(op, counter, 1, 12);
  auto large = counted(op, counter, 48, 160);
  if (!large || !small) return large.value_or(small.value_or(FormulaCost()));
  const double growth =
      std::log(large->steps / small->steps) / std::log(large->length / small->length);
  large->power = static_cast<int>(std::clamp(std::round(growth), 0.0, 2.0));
  return *large;
} catch (const NoVerdict&) {
  return {};  // the sweep's own cases will show what is wrong with the reference
}

}  // namespace

double formula_steps(const Operator& op, const IterationSpace& space) {
  const auto* counter = dynamic_cast<const StepCounter*>(&op);
  if (counter == nullptr) return 0;
  const FormulaCost& cost = counter->cost([&] { return measure(op, *counter); });
  return space.work * cost.steps * std::pow(longest_named_axis(space) / cost.length, cost.power);
}

}  // namespace opsweep
