#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/cli/resume.hpp"
#include "harness/execute/compile.hpp"
#include "harness/record/results_file.hpp"
#include "harness/system/stop.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t default_cases = 200;
constexpr std::int64_t most_cases = 1'000'000'000'000;

Tier parse_tier(const Arguments& arguments) {
  if (arguments.cases && arguments.budget) throw BadInput("give --cases or --budget, not both");
  if (!arguments.exhaustive && !arguments.large) return Tier::ordinary;
  if (arguments.exhaustive && arguments.large)
    throw BadInput("ask for --exhaustive or --large, not both");
  if (arguments.cases || arguments.budget || !arguments.shapes.empty()) {
    throw BadInput(
        fmt::format("--{} chooses its own cases, so it takes no --cases, --budget or --shape",
                    arguments.large ? "large" : "exhaustive"));
  }
  return arguments.large ? Tier::large : Tier::exhaustive;
}

Shard parse_shard(const Arguments& arguments, bool resumed) {
  if (!arguments.shard) return {};
  const auto parts = split(*arguments.shard, '/');
  if (parts.size() != 2)
    throw BadInput(fmt::format("--shard takes I/N, as in 2/8, not '{}'", *arguments.shard));
  const std::int64_t count = parse_count(parts[1], "N in --shard I/N", 1, 1'000'000, 1);
  const Shard shard{parse_count(parts[0], "I in --shard I/N", 1, count, 1), count, true};
  // The stretches of an exhaustive run are the same under any seed.
  if (!given_seed(arguments) && !arguments.exhaustive && !resumed) {
    throw BadInput(
        "--shard needs --seed or OPSWEEP_SEED, so that all shards divide the same cases");
  }
  return shard;
}

std::uint64_t choose_seed(const Arguments& arguments, const std::optional<Results>& resumed) {
  if (const auto given = given_seed(arguments)) return *given;
  if (resumed) return parse_seed(resumed->seed, "the journal's seed");
  return arguments.shard ? 0 : sweep_seed(arguments);  // shards must agree on one
}

// Spelled one way, so that the same sweep typed otherwise still merges and resumes.
std::map<std::string, std::string> options_of(const Arguments& arguments,
                                              const SweepSettings& settings,
                                              const Overrides& pinned) {
  std::map<std::string, std::string> options;
  const auto add = [&](const char* name, const std::set<std::string>& words) {
    if (!words.empty()) options[name] = join({words.begin(), words.end()}, " ");
  };
  add("operators", {arguments.targets.begin(), arguments.targets.end()});
  add("--kernel", {arguments.kernels.begin(), arguments.kernels.end()});
  std::set<std::string> dtypes;
  for (const std::string& list : arguments.dtypes) {
    for (const std::string& word : split(list, ',')) dtypes.insert(name_of(parse_dtypes(word)));
  }
  add("--dtype", dtypes);
  for (const auto& [input, shape] : pinned.shapes) options["--shape"] += bracketed(shape);
  if (!pinned.attributes.empty()) options["--attr"] = attributes_text(pinned.attributes);
  if (settings.budget) {
    options["--budget"] = fmt::format("{}s", *settings.budget);
  } else if (!arguments.exhaustive && !arguments.large) {
    options["--cases"] = std::to_string(settings.cases);
  }
  if (settings.reruns > 0) options["--reruns"] = std::to_string(settings.reruns);
  options["--timeout"] = fmt::format("{}s", settings.timeout);
  return options;
}

std::vector<PluginInfo> plugins_of(const std::vector<KernelEntry>& kernels, const Device& device) {
  std::vector<PluginInfo> plugins;
  const Plugin* last = nullptr;
  for (const KernelEntry& kernel : kernels) {
    const Plugin& plugin = *kernel.plugin;
    if (std::exchange(last, &plugin) == &plugin) continue;
    const Path& file = plugin.worker.plugin;
    plugins.push_back({plugin.impl.empty() ? file.filename().string() : plugin.impl,
                       lower(plugin.impl).ends_with(".cu")
                           ? source_hash(plugin.impl, plugin.flags, device.compile_target())
                           : content_hash(MappedFile(file).text())});
  }
  return plugins;
}

// A sweep that cannot begin has results too, with the reason's code.
void record_refusal(const Arguments& arguments, Results results, const NoVerdict& refusal) {
  KernelResult& result = results.kernels.emplace_back();
  result.op = arguments.targets.empty() ? "*" : join(arguments.targets, " ");
  result.reason_code = refusal.code;
  result.reason = refusal.what();
  result.asked_for = true;
  result.set_status();
  results.leave_unfinished(refusal.what());
  write_results(arguments.out, results);
}

// All of a sweep that names operators.
struct Scope {
  Scope(const Arguments& arguments, const Resumption& resumption) {
    for (const std::string& target : arguments.targets)
      wanted.emplace_back(target, match_operators(target));
    if (wanted.empty()) wanted.emplace_back("*", match_operators("*"));
    for (const auto& [target, matched] : wanted) operators.insert(matched.begin(), matched.end());
    pinned = parse_overrides(arguments, operators);
    seeds = read_seeds(arguments.seeds);
    std::erase_if(seeds, [&](const Seed& one) { return !operators.contains(one.name.op); });
    resumption.keep_first_seeds(seeds);
  }

  std::vector<std::pair<std::string, std::set<const Operator*>>> wanted;
  std::set<const Operator*> operators;
  Overrides pinned;
  std::vector<Seed> seeds;
};

}  // namespace

int run_command(const Arguments& arguments) {
  if (!arguments.inputs.empty()) return run_given_command(arguments);
  const Resumption resumption(arguments);
  const std::uint64_t seed = choose_seed(arguments, resumption.earlier());
  const std::int64_t cases = parse_count(arguments.cases, "--cases", 1, most_cases,
                                         arguments.budget ? most_cases : default_cases);
  const auto budget =
      arguments.budget ? std::optional(parse_seconds(*arguments.budget, "--budget")) : std::nullopt;
  const KernelFilter filter(arguments);
  if (arguments.impls.empty()) parse_overrides(arguments, match_operators(arguments.targets));
  const Tier tier = parse_tier(arguments);
  const Shard shard = parse_shard(arguments, resumption.earlier().has_value());
  const Path seed_folder =
      shard.to_merge ? shard_seed_folder(arguments.out) : Path(arguments.seeds);
  check_writable(seed_folder);
  mark_superseded(arguments.out);
  // A plugin may define operators, so with one these can be read only once it is loaded.
  std::optional<Scope> scope;
  if (arguments.impls.empty()) scope.emplace(arguments, resumption);

  SweepSettings settings;
  try {
    settings = sweep_settings(arguments);
  } catch (const NoVerdict& refusal) {
    record_refusal(arguments, blank_results(arguments, std::to_string(seed), no_device(), {}),
                   refusal);
    throw;
  }
  settings.cases = cases;
  settings.budget = budget;
  settings.shard = shard;
  // Each case takes much of a device's memory.
  if (tier == Tier::large) settings.jobs = static_cast<int>(settings.device.indices().size());
  settings.seed_folder = seed_folder;
  say(fmt::format("seed {} {}", seed, where(settings.device)));
  Results blank =
      blank_results(arguments, std::to_string(seed), settings.device, settings.tolerance);
  if (shard.to_merge) blank.shard = fmt::format("{}/{}", shard.number, shard.count);
  std::vector<KernelEntry> kernels;
  try {
    kernels = load_kernels(arguments.impls, arguments.nvcc_flags, settings.device, settings.timeout,
                           scope ? scope->operators : std::set<const Operator*>());
    if (!scope) scope.emplace(arguments, resumption);
    filter.require_matches(kernels);
  } catch (const NoVerdict& refusal) {
    record_refusal(arguments, blank, refusal);
    throw;
  }
  const auto& wanted = scope.value().wanted;
  const Overrides& pinned = scope.value().pinned;
  const std::vector<Seed>& seeds = scope.value().seeds;
  blank.options = options_of(arguments, settings, pinned);

  std::vector<Assignment> assignments;
  std::set<std::string> served;
  for (const KernelEntry& kernel : kernels) {
    if (!has_tier(*kernel.op, kernel.dtype, tier)) continue;
    bool selected = false;
    for (const auto& [target, operators] : wanted) {
      if (!operators.contains(kernel.op) || !filter.admits(kernel)) continue;
      served.insert(target);
      selected = true;
    }
    if (!selected) continue;
    Assignment& assignment = assignments.emplace_back();
    assignment.kernel = &kernel;
    assignment.planner.emplace(seed, *kernel.op, kernel.dtype, kernel.declarations, pinned, tier);
    for (const Seed& recorded : seeds) {
      if (recorded.name.op == kernel.op && recorded.name.dtype == kernel.dtype) {
        assignment.seeds.push_back(&recorded);
      }
    }
  }

  blank.plugins = plugins_of(kernels, settings.device);
  resumption.check(blank, seeds);
  blank.recorded_seeds = std::ssize(seeds);
  Journal journal = resumption.take_journal(blank);
  Reporter reporter(arguments, blank);
  if (!resumption.earlier()) resumption.begin(journal, blank, seeds);
  catch_stop_signals();
  sweep(assignments, settings, reporter, &journal);
  for (const auto& [target, operators] : wanted) {
    if (served.contains(target)) continue;
    reporter.unserved(target,
                      tier == Tier::exhaustive
                          ? "no kernel that was asked for has a unary operator on 16 or 32 bits"
                          : "no kernel has this operator with the names and dtypes asked for",
                      true);
  }
  if (!reporter.results().unfinished.empty()) say("to go on: " + printable(resumption.command()));
  return reporter.close();
}

}  // namespace opsweep
