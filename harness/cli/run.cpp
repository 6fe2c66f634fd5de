#include <fmt/core.h>

#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/cli/requests.hpp"
#include "harness/cli/run_given.hpp"
#include "harness/execute/compile.hpp"
#include "harness/record/results_file.hpp"

namespace opsweep {
namespace {

constexpr std::int64_t default_cases = 200;
constexpr std::int64_t most_cases = 1'000'000'000'000;

Tier parse_tier(const Arguments& arguments) {
  if (arguments.cases && arguments.budget) throw BadInput("give --cases or --budget, not both");
  if (!arguments.exhaustive && !arguments.large) return Tier::ordinary;
  if (arguments.exhaustive && arguments.large)
    throw BadInput("ask for --exhaustive or --large, not both");
  if (arguments.cases || arguments.budget || !arguments.shapes.empty() ||
      !arguments.families.empty()) {
    throw BadInput(fmt::format(
        "--{} chooses its own cases, so it takes no --cases, --budget, --shape or --family",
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
  // The cases of an exhaustive run are the same under any seed.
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

std::string resume_command(const Arguments& arguments) {
  std::string text = shell_word(arguments.program);
  for (const std::string& word : arguments.words) text.append(" ").append(shell_word(word));
  return arguments.resume ? text : text + " --resume";
}

// Spelled one way, so that the same sweep typed otherwise still merges and resumes.
std::map<std::string, std::string> options_of(const Arguments& arguments, const Request& request) {
  const SweepSettings& settings = request.settings;
  const Overrides& pinned = request.overrides;
  std::map<std::string, std::string> options;
  const auto add = [&](const char* name, const std::set<std::string>& words) {
    if (!words.empty()) options[name] = join({words.begin(), words.end()}, " ");
  };
  add("operators", {arguments.targets.begin(), arguments.targets.end()});
  add("--kernel", {arguments.kernels.begin(), arguments.kernels.end()});
  add("--family", {arguments.families.begin(), arguments.families.end()});
  if (!arguments.declarations.empty())
    options["--declare"] = spelled(parse_declarations(arguments.declarations));
  std::set<std::string> dtypes;
  for (const DTypes dtype : request.filter.dtypes) dtypes.insert(name_of(dtype));
  add("--dtype", dtypes);
  for (const auto& [input, shape] : pinned.shapes) options["--shape"] += bracketed(shape);
  if (!pinned.attributes.empty()) options["--attr"] = attributes_text(pinned.attributes);
  if (settings.budget) {
    options["--budget"] = fmt::format("{}s", *settings.budget);
  } else if (!arguments.exhaustive && !arguments.large) {
    options["--cases"] = std::to_string(settings.cases);
  }
  if (settings.reruns > 0) options["--reruns"] = std::to_string(settings.reruns);
  if (settings.fail_fast) options["--fail-fast"] = "given";
  options["--timeout"] = fmt::format("{}s", settings.timeout);
  return options;
}

std::vector<PluginInfo> plugins_of(const std::vector<KernelEntry>& kernels) {
  std::vector<PluginInfo> plugins;
  const Plugin* last = nullptr;
  for (const KernelEntry& kernel : kernels) {
    const Plugin& plugin = *kernel.plugin;
    if (std::exchange(last, &plugin) == &plugin) continue;
    const Path& file = plugin.worker.plugin;
    plugins.push_back({plugin.impl.empty() ? file.filename().string() : plugin.impl,
                       lower(plugin.impl).ends_with(".cu")
                           ? source_hash(plugin.impl, plugin.flags, plugin.compile_target)
                           : content_hash(MappedFile(file).text())});
  }
  return plugins;
}

void add_sweep_options(Request& request, const Arguments& arguments) {
  const Resumption& resumption = request.resumption.emplace(
      arguments.out, arguments.seeds, resume_command(arguments), arguments.resume);
  request.seed = choose_seed(arguments, resumption.earlier());
  request.tier = parse_tier(arguments);
  SweepSettings& settings = request.settings;
  settings.cases = parse_count(arguments.cases, "--cases", 1, most_cases,
                               arguments.budget ? most_cases : default_cases);
  if (arguments.budget) settings.budget = parse_seconds(*arguments.budget, "--budget");
  settings.shard = parse_shard(arguments, resumption.earlier().has_value());
  if (settings.shard.to_merge) settings.seed_folder = shard_seed_folder(arguments.out);
}

void add_operators(Request& request, const Arguments& arguments) {
  const Catalogue& catalogue = request.settings.catalogue;
  for (const std::string& word : arguments.targets)
    request.targets.push_back({word, catalogue.match(word)});
  if (request.targets.empty()) request.targets.push_back({"*", catalogue.match("*")});
  request.overrides = parse_overrides(arguments, request.targets);
  request.families = parse_families(arguments, request.targets);

  const OperatorSet operators = match_operators(arguments.targets, catalogue);
  request.recorded = read_seeds(arguments.seeds, catalogue);
  std::erase_if(request.recorded, [&](const Seed& seed) {
    return !operators.contains(seed.name.op) || !request.families.admits(seed.name.family);
  });
  request.resumption.value().keep_first_seeds(request.recorded);
}

void add_sweep(Request& request, const Arguments& arguments) {
  load_kernels_and_targets(request, arguments, fmt::format("seed {}", request.seed.value()),
                           [&] { add_operators(request, arguments); });
  request.options = options_of(arguments, request);
  request.plugins = plugins_of(request.kernels);
}

// A run that cannot begin has results too, with the reason's code.
void record_refusal(const Request& request, const Arguments& arguments, const NoVerdict& refusal) {
  Results results = blank_results(request);
  KernelResult& result = results.kernels.emplace_back();
  result.op = arguments.targets.empty() ? "*" : join(arguments.targets, " ");
  result.set_reason(refusal.code, refusal.message);
  result.asked_for = true;
  result.set_status();
  results.leave_unfinished(refusal.what());
  write_results(arguments.out, results);
}

}  // namespace

int run_command(const Arguments& arguments) {
  mark_superseded(arguments.out);  // first, so that no mistake leaves an earlier pass standing
  const bool given = !arguments.inputs.empty();
  Request request = begin_request(arguments);
  request.settings.seed_folder = arguments.seeds;
  if (!given) add_sweep_options(request, arguments);
  check_writable(request.settings.seed_folder.value());
  try {
    if (given) {
      add_given_case(request, arguments);
    } else {
      add_sweep(request, arguments);
    }
  } catch (const NoVerdict& refusal) {
    record_refusal(request, arguments, refusal);
    throw;
  }
  return exit_code(run_and_report(request, arguments));
}

}  // namespace opsweep
