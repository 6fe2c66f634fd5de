#include "harness/diagnose/advice.hpp"

#include <fmt/core.h>

#include "core/approximate.hpp"
#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/diagnose/describe.hpp"
#include "harness/diagnose/root_cause.hpp"
#include "harness/shrink/steps.hpp"

namespace opsweep {
namespace {

using Kind = Declaration::Kind;

// A kernel that loses its tail passes on every multiple of some width.
std::optional<Declaration> accepting_width(const Case& c, Experiments& experiments) try {
  const CaseSpec spec = c.spec();
  const Shape& extents = spec.space.extents;
  if (spec.inputs[0].empty() || spec.broadcasts() || spec.on_device().space.work > 4096) return {};
  const int last = spec.space.inputs[0].back();
  for (std::int64_t width = 2; width <= 1024; width *= 2) {
    if (extents[last] % width == 0) continue;
    const auto passes = [&](std::int64_t times) {
      return experiments.passes(with_window(c, last, 0, (extents[last] / width + times) * width));
    };
    if (passes(1) && passes(2) && passes(3))
      return Declaration{Kind::multiple_of, {0, -1, static_cast<double>(width)}};
  }
  return {};
} catch (const BadInput&) {
  return {};  // the operator's rules tie that axis to others
}

}  // namespace

std::optional<Declaration> accepting_declaration(const Failure& failure, const Case& original,
                                                 const Accuracy& accuracy,
                                                 Experiments& experiments) {
  const Case& c = failure.c;
  const Cause cause = failure.fault.cause;
  if (failure.fault.site == stale_output_site) return Declaration{Kind::zeroed_outputs};
  // No bound or choice of inputs makes these right, and they may hang on any value.
  if (hides(cause, Cause::wrong_value) || !failure.fault.sanitizer.empty()) return {};
  if (c.setup.graph) return {};  // shrinking would have dropped the graph, were it not the cause
  if (cause == Cause::launch_error && c.inputs[0].size() == 0) {
    return Declaration{Kind::not_empty};
  }
  if (cause == Cause::unwritten_output || cause == Cause::out_of_bounds) {
    return accepting_width(c, experiments);
  }
  if (failure.fault.mismatch && experiments.attempt(c) && experiments.last().outputs) {
    const Arrays outputs = *experiments.last().outputs;
    const bool shows = experiments.attempt(original) && experiments.last().outputs;
    auto declaration = accepting_accuracy(
        failure, outputs, accuracy,
        shows ? std::optional(CaseOutputs{original, *experiments.last().outputs}) : std::nullopt);
    if (declaration) return declaration;
  }

  Case finite = c;
  for (Array& input : finite.inputs) make_finite(input);
  if (c.is_finite() || experiments.attempt(finite)) return {};
  return Declaration{Kind::finite_inputs};
}

void note_simulation(const Failure& failure, Experiments& experiments, Finding& finding) {
  if (!is_of_outputs(failure.fault.cause) || !experiments.attempt(failure.c)) return;
  const Execution failed = experiments.last();
  const auto& error = failure.fault.mismatch->error;
  const bool marginal = failure.fault.cause == Cause::wrong_step || (error && error->ulps < 16);
  if (marginal ? !failed.approximate.empty() : !coarse_instructions(failed.approximate).empty()) {
    finding.notes.push_back(
        fmt::format("it uses {}, whose error on the simulator is within the PTX manual's limit, "
                    "but is not a GPU's",
                    join({failed.approximate.begin(), failed.approximate.end()}, ", ")));
  }
  Case unfused = failure.c;
  unfused.setup.fuse = false;
  if (failed.fused && experiments.passes(unfused)) {
    finding.notes.emplace_back("this input passes if no multiply and add are fused (-fmad=false)");
  }
}

}  // namespace opsweep
