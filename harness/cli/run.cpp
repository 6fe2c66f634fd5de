#include <fmt/core.h>

#include "core/operator.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t default_cases = 200;

}  // namespace

int run_command(const Arguments& arguments) {
  const std::uint64_t seed = sweep_seed(arguments);
  const std::int64_t cases =
      parse_count(arguments.cases, "--cases", 1, 1'000'000'000'000, default_cases);
  const KernelFilter filter(arguments);
  std::vector<std::pair<std::string, std::set<const Operator*>>> wanted;
  for (const std::string& target : arguments.targets)
    wanted.emplace_back(target, match_operators(target));
  if (wanted.empty()) wanted.emplace_back("*", match_operators("*"));
  Shapes pinned;
  for (const std::string& shape : arguments.shapes) pinned.push_back(parse_shape(shape));
  check_writable(arguments.seeds);
  const std::vector<Seed> seeds = read_seeds(arguments.seeds);

  SweepSettings settings = sweep_settings(arguments);
  settings.cases = cases;
  settings.seed_folder = arguments.seeds;
  say(fmt::format("seed {} {}", seed, where(settings.device)));
  const auto kernels =
      load_kernels(arguments.impls, arguments.nvcc_flags, settings.device, settings.timeout);
  filter.require_matches(kernels);

  std::vector<Assignment> assignments;
  std::set<std::string> served;
  for (const KernelEntry& kernel : kernels) {
    bool selected = false;
    for (const auto& [target, operators] : wanted) {
      if (!operators.contains(kernel.op) || !filter.admits(kernel)) continue;
      served.insert(target);
      selected = true;
    }
    if (!selected) continue;
    Assignment& assignment = assignments.emplace_back();
    assignment.kernel = &kernel;
    assignment.planner.emplace(seed, *kernel.op, kernel.dtype, kernel.declarations, pinned);
    for (const Seed& recorded : seeds) {
      if (recorded.name.op == kernel.op && recorded.name.dtype == kernel.dtype) {
        assignment.seeds.push_back(&recorded);
      }
    }
  }

  Reporter reporter(arguments, std::to_string(seed), settings.device, settings.tolerance);
  sweep(assignments, settings, reporter);
  for (const auto& [target, operators] : wanted) {
    if (served.contains(target)) continue;
    reporter.unserved(target, "no kernel has this operator with the names and dtypes asked for",
                      true);
  }
  return reporter.close();
}

}  // namespace opsweep
