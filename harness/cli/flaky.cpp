#include <fmt/core.h>

#include "core/operator.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t default_runs = 200;

// Some operators, or one case.
struct Target {
  std::string word;
  std::set<const Operator*> operators = {};
  std::optional<Seed> named = {};
  bool served = false;
};

Target read_target(const std::string& word) {
  if (word.ends_with(".json")) {
    // Other seeds can be like a named case, and not like a shrunk one.
    const Seed recorded = read_seed(word);
    if (is_given(recorded.name)) return {word, {}, recorded};
    Seed whole;
    whole.name = recorded.name;
    return {word, {}, whole};
  }
  if (word.find('/') == std::string::npos || word.ends_with(".cu") || word.ends_with(".so")) {
    return {word, match_operators(word)};
  }
  Seed seed;
  seed.name = parse_case_name(word);
  spec_of(seed.name);
  return {word, {}, seed};
}

std::pair<std::vector<Target>, Overrides> read_targets(const Arguments& arguments) {
  std::vector<Target> targets;
  targets.reserve(arguments.targets.size());
  for (const std::string& word : arguments.targets) targets.push_back(read_target(word));
  if (targets.empty()) targets.push_back(read_target("*"));
  std::set<const Operator*> operators;
  for (const Target& target : targets) {
    if (target.named && arguments.shapes.size() + arguments.attributes.size() > 0) {
      throw BadInput(
          "--shape and --attr are for operators; pin a case's in its name, as in @shape0=3x4");
    }
    operators.insert(target.operators.begin(), target.operators.end());
  }
  return {targets, parse_overrides(arguments, operators)};
}

bool takes(const KernelEntry& kernel, const Seed& seed) {
  return seed.name.op == kernel.op && seed.name.dtype == kernel.dtype &&
         kernel.declarations.objection(original_case(seed)).empty();
}

}  // namespace

int flaky_command(const Arguments& arguments) {
  const std::uint64_t seed = sweep_seed(arguments);
  const std::int64_t runs = parse_count(arguments.runs, "--runs", 1, most_reruns, default_runs);
  const KernelFilter filter(arguments);
  // A plugin may define operators, so with one these can be read only once it is loaded.
  if (arguments.impls.empty()) read_targets(arguments);

  SweepSettings settings = sweep_settings(arguments);
  settings.purpose = SweepSettings::Purpose::rates;
  settings.cases = runs;
  say(fmt::format("seed {} {}", seed, where(settings.device)));
  const auto kernels =
      load_kernels(arguments.impls, arguments.nvcc_flags, settings.device, settings.timeout);
  auto [targets, pinned] = read_targets(arguments);
  filter.require_matches(kernels);

  std::vector<Assignment> assignments;
  for (const KernelEntry& kernel : kernels) {
    if (!filter.admits(kernel)) continue;
    Assignment assignment;
    assignment.kernel = &kernel;
    std::vector<CaseName> models;
    for (Target& target : targets) {
      if (target.named && takes(kernel, *target.named)) {
        assignment.seeds.push_back(&*target.named);
        if (!is_given(target.named->name)) models.push_back(target.named->name);
        target.served = true;
      } else if (target.operators.contains(kernel.op)) {
        assignment.planner.emplace(seed, *kernel.op, kernel.dtype, kernel.declarations, pinned);
        target.served = true;
      }
    }
    if (!assignment.planner && assignment.seeds.empty()) continue;
    if (!assignment.planner && !models.empty())
      assignment.planner.emplace(seed, models, kernel.declarations);
    assignments.push_back(std::move(assignment));
  }

  Reporter reporter(arguments, blank_results(arguments, std::to_string(seed), settings.device,
                                             settings.tolerance));
  sweep(assignments, settings, reporter);
  for (const Target& target : targets) {
    if (target.served) continue;
    if (target.named) {
      const CaseName& name = target.named->name;
      reporter.unserved(name.op->name, "no kernel takes " + name.text(), true);
    } else {
      reporter.unserved(target.word,
                        "no kernel has this operator with the names and dtypes asked for", true);
    }
  }
  return reporter.close();
}

}  // namespace opsweep
