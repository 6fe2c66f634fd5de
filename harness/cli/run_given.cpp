// `run --in`: the kernels on a user's arrays, in place of seeded cases.
#include <fmt/core.h>

#include "core/case_size.hpp"
#include "core/text.hpp"
#include "harness/arrays/tensors.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/record/given.hpp"
#include "harness/record/results_file.hpp"

namespace opsweep {
namespace {

void refuse_other_cases(const Arguments& arguments) {
  const std::pair<const char*, bool> flags[] = {{"--cases", arguments.cases.has_value()},
                                                {"--budget", arguments.budget.has_value()},
                                                {"--shard", arguments.shard.has_value()},
                                                {"--shape", !arguments.shapes.empty()},
                                                {"--exhaustive", arguments.exhaustive},
                                                {"--large", arguments.large},
                                                {"--resume", arguments.resume}};
  for (const auto& [flag, given] : flags) {
    if (given)
      throw BadInput(fmt::format("--in gives the one case to run, so it takes no {}", flag));
  }
  if (arguments.targets.size() != 1) {
    throw BadInput("--in is for one operator, as in: run mod --in a.npy --in b.npy");
  }
}

// One for each dtype that the inputs suit, or that --dtype lists.
std::vector<Seed> given_seeds(const Arguments& arguments) {
  const Operator& op = find_operator(arguments.targets[0]);
  const Attributes attributes = parse_attributes(arguments);
  const ArraySources inputs = open_arrays(arguments.inputs, op.inputs, "--in", op.name);
  std::set<DTypes> dtypes;
  const auto add = [&](std::optional<DTypes> asked) {
    for (const DTypes dtype : dtypes_for(op, inputs, asked)) dtypes.insert(dtype);
  };
  if (arguments.dtypes.empty()) add({});
  for (const std::string& list : arguments.dtypes) {
    for (const std::string& word : split(list, ',')) add(parse_dtypes(word));
  }

  std::vector<Seed> seeds;
  for (const DTypes dtype : dtypes) {
    const CaseSpec spec = spec_for(op, dtype, !arguments.dtypes.empty(), attributes, inputs, {});
    try {
      check_runnable(spec);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}; run a slice, or judge the whole with compare", error.what()));
    }
    Case c{&op, dtype, load_tensors(spec, inputs, 0), attributes};
    c.complete();
    seeds.push_back(given_seed_of(std::move(c)));
  }
  return seeds;
}

}  // namespace

int run_given_command(const Arguments& arguments) {
  refuse_other_cases(arguments);
  const KernelFilter filter(arguments);
  // A plugin may define the operator, so with one the arrays can be read only once it is loaded.
  std::vector<Seed> seeds;
  if (arguments.impls.empty()) seeds = given_seeds(arguments);
  check_writable(arguments.seeds);
  mark_superseded(arguments.out);

  SweepSettings settings = sweep_settings(arguments);
  settings.purpose = SweepSettings::Purpose::replay;
  settings.seed_folder = arguments.seeds;
  say(printable(
      fmt::format("running {} {}", join(arguments.inputs, ", "), where(settings.device))));
  std::set<const Operator*> wanted;
  for (const Seed& seed : seeds) wanted.insert(seed.name.op);
  const auto kernels = load_kernels(arguments.impls, arguments.nvcc_flags, settings.device,
                                    settings.timeout, wanted);
  if (seeds.empty()) seeds = given_seeds(arguments);
  const Operator& op = *seeds[0].name.op;
  filter.require_matches(kernels);

  std::vector<Assignment> assignments;
  for (const KernelEntry& kernel : kernels) {
    for (const Seed& seed : seeds) {
      if (kernel.op != &op || kernel.dtype != seed.name.dtype || !filter.admits(kernel)) continue;
      assignments.push_back({&kernel, {&seed}, {}});
    }
  }

  Results blank = blank_results(arguments, std::to_string(seeds[0].name.seed), settings.device,
                                settings.tolerance);
  blank.command = "run --in";  // one case is no sweep, and the gate must not take it for one
  Reporter reporter(arguments, blank);
  sweep(assignments, settings, reporter);
  if (assignments.empty()) {
    reporter.unserved(op.name,
                      fmt::format("no kernel that was asked for has this operator in {}",
                                  name_of(seeds[0].name.dtype)),
                      true);
  }
  return reporter.close();
}

}  // namespace opsweep
