#include "harness/diagnose/non_finite.hpp"

#include <cmath>

namespace opsweep {

std::optional<Finding::Origin> find_non_finite_origin(const Failure& failure, Checker& checker) {
  const auto& [c, fault] = failure;
  const auto& at = fault.mismatch;
  if (!checker.device().simulated() || !at || c.setup.repeats > 1 ||
      checker.deadline().has_passed() || fault.cause == Cause::unwritten_output ||
      fault.cause == Cause::batch_variant)
    return {};
  if (std::isfinite(c.spec().format(c.inputs.size() + at->output).value(at->got))) return {};

  Executor& executor = checker.executor();
  const Instrumentation before = executor.instrumentation();
  executor.instrument({.explained = {{at->output, at->index}}});
  Execution traced;
  try {
    traced = executor.run(c, checker.zeroes_outputs());
  } catch (const NoVerdict&) {  // NOLINT(bugprone-empty-catch): the finding stands without it
  }
  executor.instrument(before);
  if (!traced.non_finite || !traced.outputs || (*traced.outputs)[at->output][at->index] != at->got)
    return {};
  return Finding::Origin{traced.non_finite->source, traced.non_finite->message.text()};
}

}  // namespace opsweep
