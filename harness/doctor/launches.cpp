#include "harness/doctor/launches.hpp"

#include <algorithm>

#include "harness/diagnose/root_cause.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "harness/judge/judge.hpp"

namespace opsweep::doctor {
namespace {

constexpr int candidates = 32;

// How far a case is from being small, yet large enough that a launcher cannot skip its kernel.
double size_penalty(const CaseSpec& spec) {
  const auto is_empty = [](const Shape& shape) { return element_count(shape) == 0; };
  if (std::ranges::any_of(spec.inputs, is_empty) || std::ranges::any_of(spec.outputs, is_empty))
    return 1e30;
  const double size = std::max(static_cast<double>(spec.largest_tensor()),
                               static_cast<double>(spec.space.work) / 16);
  return std::max({32 / size, size / 2048, 1.0});
}

CaseName small_case(const KernelEntry& kernel, WorkerExecutor& executor) {
  const Planner planner(launch_seed, *kernel.op, kernel.dtype, kernel.declarations, {});
  CaseName best;
  double least = 1e31;
  for (int index = 0; index < candidates && least > 1; ++index) {
    CaseName name =
        planner.plan(index, [&](const CaseSpec& each) { return executor.accepts(each); });
    if (const double own = size_penalty(spec_of(name)); own < least) {
      least = own;
      best = std::move(name);
    }
  }
  return best;
}

std::optional<Fault> first_fault(const KernelEntry& kernel, const Case& c, WorkerExecutor& shared,
                                 const Device& device, AdaptiveTimeout& timeout) {
  const Execution execution = shared.run(c, kernel.declarations.zeroed_outputs);
  Faults faults = execution.faults;
  drop_symptoms(faults);
  // With no .depth() the bound is that of the worst order, so it is never too tight.
  if (faults.empty() && execution.outputs)
    faults = judge(c, *execution.outputs, kernel.declarations.accuracy).faults;
  if (faults.empty()) return {};
  if (has_cause(faults, Cause::timeout)) return faults.front();
  shared.restart();  // also for a GPU that takes one process at a time
  const Faults alone = Checker(kernel, device, timeout).check(c).execution.faults;
  if (!alone.empty()) return alone.front();
  faults.front().message +=
      "; it passed in a worker of its own, so it is flaky or an earlier kernel did harm";
  return faults.front();
}

}  // namespace

std::vector<Attempt> launch_each(const std::vector<const KernelEntry*>& kernels,
                                 const Device& device) {
  std::vector<Attempt> attempts;
  if (kernels.empty()) return attempts;
  // A first launch on a GPU may wait for the driver to compile the PTX.
  AdaptiveTimeout timeout(device.simulated() ? 30 : 120, 10);
  // An executor takes its kernel by reference at each call, and its worker holds the whole plugin.
  KernelEntry current = *kernels.front();
  WorkerExecutor shared(current, device, timeout);
  for (const KernelEntry* kernel : kernels) {
    current = *kernel;
    Attempt& attempt = attempts.emplace_back();
    attempt.kernel = kernel;
    try {
      const CaseName name = small_case(*kernel, shared);
      attempt.case_name = name.text();
      attempt.fault = first_fault(*kernel, generate(name), shared, device, timeout);
    } catch (const NoVerdict& obstacle) {
      attempt.obstacle = obstacle;
    }
  }
  return attempts;
}

}  // namespace opsweep::doctor
