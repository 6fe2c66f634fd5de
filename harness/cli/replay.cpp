#include <fmt/core.h>

#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/diagnose/checker.hpp"
#include "harness/generate/generate.hpp"
#include "harness/record/differences.hpp"
#include "harness/record/dump.hpp"
#include "harness/record/given.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

struct Target {
  Seed seed;
  bool named = true;  // and not just found in a folder, so it must run
  std::vector<const KernelEntry*> kernels = {};
};

std::vector<Target> read_targets(const std::vector<std::string>& words) {
  std::vector<Target> targets;
  for (const std::string& word : words) {
    std::error_code ignored;
    if (std::filesystem::is_directory(word, ignored)) {
      std::vector<Path> passed_over;
      for (Seed& seed : read_seeds(word, &passed_over)) targets.push_back({std::move(seed), false});
      for (const Path& file : passed_over)
        say(printable("note: no --impl defines the operator of " + file.string()));
    } else if (std::filesystem::exists(word, ignored) || lower(word).ends_with(".json")) {
      targets.push_back({read_seed(word)});
    } else if (word.find('/') == std::string::npos) {
      throw BadInput(
          fmt::format("'{}' is not a file, a folder, or a case's name such as "
                      "mod/f32/near_step/7",
                      word));
    } else {
      Seed& seed = targets.emplace_back().seed;
      seed.name = parse_case_name(word);
      spec_of(seed.name);
    }
  }
  if (targets.empty())
    throw NoVerdict("no_seeds", "there is no seed file to replay in " + join(words, " or "));
  return targets;
}

// Those whose declarations and predicate take the shrunk case or the whole one.
bool is_taken(const Target& target, const SweepSettings& settings) {
  return std::any_of(target.kernels.begin(), target.kernels.end(), [&](const KernelEntry* kernel) {
    AdaptiveTimeout timeout(settings.timeout, settings.timeout);
    Checker checker(*kernel, settings.device, timeout);
    try {
      return (target.seed.shrunk && checker.objection(*target.seed.shrunk).empty()) ||
             checker.objection(original_case(target.seed)).empty();
    } catch (const NoVerdict&) {
      return true;  // the kernel's own result says what went wrong
    }
  });
}

bool gives_outputs(const KernelEntry& kernel, const Results& results) {
  return std::any_of(
      results.kernels.begin(), results.kernels.end(), [&](const KernelResult& result) {
        const auto hung = [](const Finding& finding) { return finding.cause == Cause::timeout; };
        return result.name == kernel.name && result.op == kernel.op->name &&
               result.dtype == name_of(kernel.dtype) && result.reason.empty() &&
               std::none_of(result.findings.begin(), result.findings.end(), hung);
      });
}

void dump(const Path& folder, const Case& c, const Target& target, const SweepSettings& settings,
          const Results& results) {
  dump_case(folder, c);
  for (const KernelEntry* kernel : target.kernels) {
    AdaptiveTimeout timeout(settings.timeout, settings.timeout);
    Checker checker(*kernel, settings.device, timeout);
    if (!gives_outputs(*kernel, results) || !checker.objection(c).empty()) continue;
    if (const auto outputs =
            checker.executor().run(c, kernel->declarations.zeroed_outputs).outputs) {
      dump_outputs(folder, *c.op, *outputs,
                   target.kernels.size() > 1 ? "_" + file_word(kernel->name) : "");
    }
  }
}

void dump_all(const Path& root, const std::vector<Target>& targets, const SweepSettings& settings,
              const Results& results) {
  for (const Target& target : targets) {
    const std::string own =
        fmt::format("{}-{}", &target - targets.data() + 1, file_word(target.seed.name.text()));
    const Path folder = targets.size() == 1 ? root : root / own;
    dump(folder, original_case(target.seed), target, settings, results);
    if (target.seed.shrunk) dump(folder / "shrunk", *target.seed.shrunk, target, settings, results);
  }
}

// A pass against some other kernel is easily mistaken for a fix.
void warn_of_other_kernels(const Target& target) {
  const Seed& seed = target.seed;
  const auto is_own = [&](const KernelEntry* kernel) { return kernel->name == seed.kernel; };
  if (seed.path.empty() || target.kernels.empty() ||
      std::any_of(target.kernels.begin(), target.kernels.end(), is_own))
    return;
  say(printable(fmt::format("note: {} was recorded from kernel '{}'{}, which is not being run",
                            seed.path.string(), seed.kernel,
                            seed.impl.empty() ? "" : " (--impl " + seed.impl + ")")));
}

void tell_differences(const Seed& seed, const Device& device) {
  const std::string text = differences(seed, device, installation::toolkit_version());
  if (text.empty()) return;
  const std::string name = seed.path.empty() ? seed.name.text() : seed.path.string();
  say(printable(fmt::format("note: what differs for {}: {}", name, text)));
}

}  // namespace

int replay_command(const Arguments& arguments) {
  const KernelFilter filter(arguments);
  if (arguments.targets.empty())
    throw BadInput("replay needs a case's name, a seed file or a folder of them");
  // A plugin may define operators, so with one these can be read only once it is loaded.
  std::vector<Target> targets;
  if (arguments.impls.empty()) targets = read_targets(arguments.targets);
  if (arguments.dump) check_writable(*arguments.dump);
  SweepSettings settings = sweep_settings(arguments);
  settings.purpose = SweepSettings::Purpose::replay;
  std::set<const Operator*> wanted;
  for (const Target& target : targets) wanted.insert(target.seed.name.op);
  const auto kernels = load_kernels(arguments.impls, arguments.nvcc_flags, settings.device,
                                    settings.timeout, wanted);
  if (targets.empty()) targets = read_targets(arguments.targets);
  say(fmt::format("replaying {} {}", counted(std::ssize(targets), "case"), where(settings.device)));
  filter.require_matches(kernels);

  std::vector<Assignment> assignments;
  for (const KernelEntry& kernel : kernels) {
    Assignment assignment;
    assignment.kernel = &kernel;
    for (Target& target : targets) {
      const CaseName& name = target.seed.name;
      if (name.op != kernel.op || name.dtype != kernel.dtype || !filter.admits(kernel)) continue;
      assignment.seeds.push_back(&target.seed);
      target.kernels.push_back(&kernel);
    }
    if (!assignment.seeds.empty()) assignments.push_back(std::move(assignment));
  }
  for (const Target& target : targets) {
    warn_of_other_kernels(target);
    tell_differences(target.seed, settings.device);
  }

  Reporter reporter(arguments, blank_results(arguments, std::to_string(targets[0].seed.name.seed),
                                             settings.device, settings.tolerance));
  sweep(assignments, settings, reporter);
  for (const Target& target : targets) {
    if (is_taken(target, settings)) continue;
    reporter.unserved(target.seed.name.op->name, "no kernel takes " + target.seed.name.text(),
                      target.named);
  }
  const int code = reporter.close();
  if (arguments.dump) {
    dump_all(*arguments.dump, targets, settings, reporter.results());
    say("arrays in " + printable(*arguments.dump));
  }
  return code;
}

}  // namespace opsweep
