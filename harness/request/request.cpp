#include "harness/request/request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "harness/diagnose/compare.hpp"
#include "harness/execute/machine.hpp"
#include "harness/request/assign.hpp"
#include "harness/request/locate.hpp"
#include "harness/request/plugin_code.hpp"
#include "harness/request/seed_outcomes.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/stop.hpp"

namespace opsweep {
namespace {

// Adds what a sweep reports to the results, and passes it on.
class Collector final : public SweepListener {
 public:
  Collector(const Request& request, const Coverage& all_code, Results& results,
            RunObserver& observer)
      : request_(request), all_code_(all_code), results_(results), observer_(observer) {}

  void progressed(double fraction, const KernelEntry& kernel) override {
    observer_.progressed(fraction, kernel);
  }
  void found(const KernelResult& so_far) override { observer_.found(located(so_far)); }

  void finished(const KernelResult& result) override {
    KernelResult& added = results_.kernels.emplace_back(located(result));
    // A seed that a kernel does not take is no gap in that kernel's checks.
    added.asked_for |= request_.kernels_asked_for && !result.name.empty() &&
                       result.reason_code != Reason::not_applicable;
    // Which launcher a __global__ function is meant for is known only where there is just one.
    if (request_.kernels.size() == 1 && !result.name.empty()) added.coverage.add(all_code_);
    results_.coverage.add(added.coverage);
    observer_.finished(added);
  }

  void could_not_record(const std::string& error) override {
    results_.unfinished = error;
    observer_.could_not_record(error);
  }
  void stopped(const std::string& reason) override {
    if (results_.unfinished.empty()) results_.unfinished = reason;
  }

 private:
  KernelResult located(KernelResult result) const {
    if (result.findings.empty() && !result.mutation) return result;
    const auto kernel = std::ranges::find_if(request_.kernels, [&](const KernelEntry& entry) {
      return entry.name == result.name && entry.op->name == result.op &&
             name_of(entry.dtype) == result.dtype;
    });
    if (kernel == request_.kernels.end()) return result;
    if (result.mutation) locate_mutants(*result.mutation, *kernel->plugin);
    // A kernel that runs in this process has no plugin, and Python knows where its source is.
    if (!result.findings.empty() && !kernel->executor) locate_findings(result, *kernel->plugin);
    return result;
  }

  const Request& request_;
  const Coverage& all_code_;
  Results& results_;
  RunObserver& observer_;
};

bool has_fixed_outputs(const std::vector<Assignment>& assignments, const Device& device) {
  return assignments.size() == 1 && !traits_of(*assignments[0].kernel, device).takes_any_case;
}

// There is nothing to rerun, shrink or record.
KernelResult judge_fixed_outputs(const Assignment& assignment, const SweepSettings& settings) {
  AdaptiveTimeout timeout(settings.timeout, settings.timeout);
  Checker checker(*assignment.kernel, settings.device, timeout);
  checker.override_tolerance(settings.tolerance);
  KernelResult result = compare_outputs(assignment.seeds.at(0)->shrunk.value(), checker);
  result.asked_for = true;
  return result;
}

// Which launcher a __global__ function is meant for is known only where there is just one.
bool has_one_registration(const std::vector<KernelEntry>& kernels) {
  return std::ranges::all_of(kernels, [&](const KernelEntry& kernel) {
    return kernel.name == kernels[0].name && kernel.op == kernels[0].op;
  });
}

std::vector<PluginInfo> plugins_of(const std::vector<KernelEntry>& kernels) {
  std::vector<PluginInfo> plugins;
  const Plugin* last = nullptr;
  for (const KernelEntry& kernel : kernels) {
    const Plugin& plugin = *kernel.plugin;
    if (std::exchange(last, &plugin) == &plugin || plugin.hash.empty()) continue;
    plugins.push_back({plugin.impl.empty() ? plugin.worker.plugin.filename().string() : plugin.impl,
                       plugin.hash});
  }
  return plugins;
}

// Arrays that were computed elsewhere are of no commit that is known here.
void add_provenance(const Request& request, Results& results) {
  results.commit = request.commit;
  if (request.settings.device.info.kind == DeviceKind::none) return;
  results.environment = arithmetic_environment();
  const std::string impl = request.kernels.empty() ? "" : request.kernels[0].plugin->impl;
  results.folder = folder_in_checkout(impl);
  const Checkout now = checkout_of(impl);
  if (request.commit.empty()) results.commit = now.commit;
  // The checkout may have moved on while a file was being compiled.
  bool modified = now.modified;
  for (const KernelEntry& kernel : request.kernels) {
    const Checkout& then = kernel.plugin->checkout;
    modified =
        modified || then.modified || (then.folder == now.folder && then.commit != now.commit);
  }
  results.modified = modified && (request.commit.empty() || now.is_at(request.commit));
}

}  // namespace

Target Target::of_case(Seed seed, bool required) {
  Target target{.name = seed.name.op->name, .required = required};
  target.cases.push_back(std::move(seed));
  return target;
}

OperatorSet operators_of(const std::vector<Target>& targets) {
  OperatorSet all;
  for (const Target& target : targets) {
    all.insert(target.operators.begin(), target.operators.end());
    for (const Seed& seed : target.cases) all.insert(seed.name.op);
  }
  return all;
}

Request compare_request(std::string name, Case c, Declarations declarations,
                        std::shared_ptr<Executor> outputs) {
  // The outputs show that the kernel takes this case.
  declarations.broadcast = declarations.any_axis = true;
  declarations.always_in_place.reset();
  Request request;
  request.command = "compare";
  request.settings.device = no_device();
  request.kernels.push_back({.name = std::move(name),
                             .op = c.op,
                             .dtype = c.dtype,
                             .declarations = std::move(declarations),
                             .executor = std::move(outputs)});
  Seed given;
  given.name.op = c.op;
  given.name.dtype = c.dtype;
  given.shrunk = std::move(c);
  request.targets.push_back(Target::of_case(std::move(given)));
  return request;
}

Results blank_results(const Request& request) {
  const SweepSettings& settings = request.settings;
  Results results;
  results.command = request.command;
  results.version = installation::version();
  if (request.seed) results.seed = std::to_string(*request.seed);
  results.device = settings.device.info;
  results.tolerance = settings.tolerance;
  results.sanitized = !settings.device.sanitizer.empty();
  if (request.tier != Tier::ordinary)
    results.tier = request.tier == Tier::large ? "large" : "exhaustive";
  if (const Shard& shard = request.mutation ? request.mutation->shard : settings.shard;
      shard.to_merge)
    results.shard = fmt::format("{}/{}", shard.number, shard.count);
  results.recorded_seeds = std::ssize(request.recorded);
  results.started = utc_now();
  results.options = request.options;
  results.plugins = plugins_of(request.kernels);
  add_provenance(request, results);
  results.machines = {this_machine(settings.device)};
  return results;
}

Results run(const Request& request, RunObserver& observer) {
  const SweepSettings& settings = request.settings;
  const std::vector<Assignment> assignments = assign(request);
  PluginCode code = read_plugin_code(assignments, settings,
                                     request.mutation && has_one_registration(request.kernels));
  Results results = blank_results(request);
  std::optional<Journal> journal;
  if (request.resumption) journal = request.resumption->take_journal(results, request.recorded);
  observer.began(results);
  const Stopwatch clock;
  if (journal) {
    request.resumption->begin(*journal, results, request.recorded);
    catch_stop_signals();
  }

  Collector collector(request, code.coverage, results, observer);
  if (has_fixed_outputs(assignments, settings.device)) {
    collector.finished(judge_fixed_outputs(assignments[0], settings));
  } else if (request.mutation) {
    MutationSettings mutation = *request.mutation;
    mutation.own_code = std::move(code.kernels);
    sweep_and_mutate(assignments, settings, mutation, request.seed.value(), collector);
  } else {
    sweep(assignments, settings, collector, journal ? &*journal : nullptr);
  }
  for (std::size_t i = 0; i < assignments.size(); ++i) {
    if (const auto& planner = assignments[i].planner)
      results.kernels.at(i).default_cases = planner->case_count(default_cases);
  }
  add_seed_outcomes(request, assignments, results);
  for (const Target& target : request.targets) {
    if (const auto result = no_kernel_result(target, request, assignments))
      collector.finished(*result);
  }

  results.coverage.add(code.coverage);
  results.source = std::move(code.source);
  results.complete = results.unfinished.empty();
  results.seconds += clock.seconds();
  return results;
}

}  // namespace opsweep
