#include "harness/sweep/checker.hpp"

#include "harness/generate/generate.hpp"
#include "harness/judge/judge.hpp"
#include "harness/run/image.hpp"

namespace opsweep {
namespace {

bool is_of_value(const Fault& fault) {
  return fault.cause == Cause::wrong_value || fault.cause == Cause::special_value;
}

Case with_other_poison(Case c) {
  c.setup.poison = (c.setup.poison + 1) % poison_patterns;
  return c;
}

}  // namespace

Checker::Checker(const KernelEntry& kernel, const Device& device, Patience& patience)
    : kernel_(kernel), runner_(kernel, device, patience), accuracy_(kernel.declarations.accuracy) {
  if (kernel.declarations.has_depth) {
    accuracy_.depth = [this](std::int64_t terms) { return runner_.depth(terms); };
  }
}

void Checker::override_tolerance(const std::optional<Tolerance>& tolerance) {
  accuracy_.tolerance = tolerance ? tolerance : kernel_.declarations.accuracy.tolerance;
}

std::string Checker::objection(const Case& c) {
  std::string objection = kernel_.declarations.objection(c);
  if (objection.empty() && !runner_.accepts(c.outline())) return "its .accepts() predicate refuses";
  return objection;
}

void Checker::start_afresh(const std::optional<CaseName>& first) {
  runner_.restart();
  if (!first) return;
  const Case c = generate(*first);
  if (objection(c).empty()) runner_.run(c, kernel_.declarations.zeroed_outputs);
}

Execution Checker::timed_run(const Case& c, bool zeroed, Seconds& seconds) {
  const Stopwatch clock;
  Execution execution = runner_.run(c, zeroed);
  seconds.kernel += clock.seconds();
  return execution;
}

void Checker::judge_outputs(const Case& c, Verdict& verdict) {
  const Format& format = format_of(c.dtype());
  const Arrays& outputs = *verdict.execution.outputs;
  PoisonEvidence poison;
  if (!kernel_.declarations.zeroed_outputs) {
    poison.first.assign(outputs.size(), poison_bits(format, c.setup.poison));
    if (c.setup.in_place) poison.first[c.setup.in_place->output] = 0;
  }
  Judgement judgement = judge(*c.op, c.inputs, outputs, accuracy_, poison);
  if (judgement.saw_poison) {
    const Case other = with_other_poison(c);
    if (const Execution second = timed_run(other, false, verdict.seconds); second.outputs) {
      poison.second_outputs = &*second.outputs;
      poison.second = poison_bits(format, other.setup.poison);
      judgement = judge(*c.op, c.inputs, outputs, accuracy_, poison);
    }
  }
  verdict.errors = judgement.errors;
  for (Fault& fault : judgement.faults) verdict.execution.faults.push_back(std::move(fault));
}

// A kernel that adds to its output gives NaN on one poison and a wrong number on another. Both are
// one fault, which shows as a result that follows what the output held.
void Checker::blame_stale_outputs(const Case& c, Verdict& verdict) {
  Faults& faults = verdict.execution.faults;
  const auto first = std::find_if(faults.begin(), faults.end(), is_of_value);
  if (first == faults.end() || kernel_.declarations.zeroed_outputs) return;
  const Mismatch& at = first->mismatch.value();
  const auto result = [&](const Case& variant, bool zeroed) {
    const auto outputs = timed_run(variant, zeroed, verdict.seconds).outputs;
    return outputs ? (*outputs)[at.output][at.index] : at.got;
  };
  // Three fillings must give three results, and the first the same again, which one that merely
  // varies from run to run is most unlikely to do.
  const Bits on_zeros = result(c, true);
  if (on_zeros == at.got) return;
  const Bits on_other = result(with_other_poison(c), false);
  if (on_other == at.got || on_other == on_zeros || result(c, false) != at.got) return;

  Fault stale = *first;
  stale.cause = Cause::uninitialized_read;
  stale.message = c.op->outputs[at.output] + " depends on what it held before the kernel ran";
  stale.elements = 0;
  for (const Fault& fault : faults) stale.elements += is_of_value(fault) ? fault.elements : 0;
  std::erase_if(faults, [](const Fault& fault) {
    return is_of_value(fault) || fault.cause == Cause::wrong_step;
  });
  faults.push_back(std::move(stale));
}

Verdict Checker::check_once(const Case& c) {
  Verdict verdict;
  const Stopwatch clock;
  verdict.execution = timed_run(c, kernel_.declarations.zeroed_outputs, verdict.seconds);
  if (verdict.execution.outputs) {
    judge_outputs(c, verdict);
    blame_stale_outputs(c, verdict);
  }
  verdict.seconds.check = clock.seconds() - verdict.seconds.kernel;
  return verdict;
}

Verdict Checker::check(const Case& c, int reruns) {
  const bool deterministic = kernel_.declarations.deterministic;
  Verdict verdict = check_once(c);
  Faults& faults = verdict.execution.faults;
  for (int i = 0; i < std::max(reruns, deterministic ? 1 : 0) && faults.empty(); ++i) {
    const Verdict again = check_once(c);
    verdict.seconds.add(again.seconds);
    faults = again.execution.faults;
    if (!faults.empty()) verdict.execution.outputs = again.execution.outputs;
    if (again.execution.outputs == verdict.execution.outputs) continue;
    verdict.varied = true;
    if (deterministic) {
      faults = {make_fault(Cause::nondeterministic, "two runs on one input gave different bits")};
    }
  }
  return verdict;
}

}  // namespace opsweep
