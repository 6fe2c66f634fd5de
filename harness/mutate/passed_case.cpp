#include "harness/mutate/passed_case.hpp"

#include <cmath>

#include "harness/diagnose/batch_invariance.hpp"
#include "harness/diagnose/describe.hpp"
#include "harness/generate/generate.hpp"
#include "harness/judge/precheck.hpp"

namespace opsweep {
namespace {

using Fate = MutantRun::Fate;

std::shared_ptr<const PassedCase::Values> values_of(const PassedCase& passed, Checker& checker) {
  if (passed.values) return passed.values;
  Case c = generate(passed.name);
  checker.executor().instrument({});
  Arrays outputs = checker.executor().run(c, checker.zeroes_outputs()).outputs.value_or(Arrays());
  return std::make_shared<PassedCase::Values>(std::move(c), std::move(outputs));
}

void find_largest_difference(const PassedCase::Values& original, const Arrays& outputs,
                             MutantRun& run) {
  run.difference = -1;
  for (std::size_t output = 0; output < std::min(outputs.size(), original.outputs.size());
       ++output) {
    const Array& got = outputs[output];
    const Array& was = original.outputs[output];
    const double scale = std::max(largest_finite(was), std::numeric_limits<double>::min());
    std::optional<std::int64_t> worst;
    for (std::int64_t i = 0; i < got.size(); ++i) {
      if (got[i] == was[i]) continue;
      const double now = got.format().value(got[i]);
      const double before = was.format().value(was[i]);
      double difference = std::abs(now - before) / scale;
      if (std::isnan(difference)) difference = std::isnan(now) && std::isnan(before) ? 0 : infinity;
      if (difference <= run.difference) continue;
      run.difference = difference;
      worst = i;
    }
    if (!worst) continue;
    const std::string& name = original.c.op->outputs[output];
    run.effect.got = element_number(name, got.shape(), *worst, got.dtype(), got[*worst]);
    run.effect.original = element_number(name, was.shape(), *worst, was.dtype(), was[*worst]);
  }
}

}  // namespace

MutantRun run_mutant(std::uint64_t mutant, const PassedCase& passed, Checker& checker, int reruns) {
  const auto original = values_of(passed, checker);
  // A large case's step budget would let a mutant hang for minutes.
  checker.executor().instrument({.mutant = mutant, .most_seconds = 10 + 20 * passed.seconds});
  Trial trial = checker.run_unjudged(original->c, reruns);
  if (!trial.last_run().faults.empty()) return {Fate::killed};
  const bool is_same = trial.verdict.execution.outputs == original->outputs;
  if (is_same && !trial.differing_rerun) {
    if (trial.compares_batches) compare_batches(original->c, checker, trial.verdict);
    return {trial.verdict.execution.faults.empty() ? Fate::unchanged : Fate::killed};
  }

  const Verdict verdict = checker.finish_verdict(original->c, std::move(trial));
  if (!verdict.execution.faults.empty()) return {Fate::killed};
  if (is_same) return {};
  MutantRun run{Fate::changed, {1, verdict.errors.max_bound_fraction, passed.name.text(), {}, {}}};
  find_largest_difference(*original, verdict.execution.outputs.value(), run);
  return run;
}

}  // namespace opsweep
