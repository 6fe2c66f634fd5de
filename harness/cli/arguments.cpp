#include "harness/cli/arguments.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "core/error.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "harness/cli/completion.hpp"
#include "harness/cli/examples.hpp"
#include "harness/record/results_file.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

using Words = std::vector<std::string>;

void repeatable(CLI::App& app, const char* name, Words& words, const char* type, const char* help) {
  app.add_option(name, words, help)->type_name(type)->allow_extra_args(false);
}

template <class Text>
void single(CLI::App& app, const char* name, Text& text, const char* type, const char* help) {
  app.add_option_function<std::string>(
         name, [&text](const std::string& value) { text = value; }, help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void add_plugins(CLI::App& app, Arguments& a) {
  repeatable(app, "--impl", a.impls, "FILE",
             "A .cu file or a built plugin, in place of the built-in kernels");
  const auto to_compiler = [&](const char* name, const char* prefix, const char* type,
                               const char* help) {
    app.add_option(name)
        ->description(help)
        ->type_name(type)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->each([&a, prefix](const std::string& value) { a.nvcc_flags.push_back(prefix + value); });
  };
  to_compiler("-I", "-I", "DIR", "An include folder for nvcc");
  to_compiler("-D", "-D", "NAME[=VALUE]", "A macro for nvcc");
  to_compiler("--nvcc-flag", "", "FLAG", "Any other argument for nvcc");
}

void add_selection(CLI::App& app, Arguments& a) {
  add_plugins(app, a);
  repeatable(app, "--kernel", a.kernels, "GLOB", "Only kernels of this name");
  repeatable(app, "--dtype", a.dtypes, "LIST",
             ("Only these of " + join(dtype_names(), ",")).c_str());
}

void add_declare(CLI::App& app, Arguments& a) {
  repeatable(app, "--declare", a.declarations, "TEXT",
             "Add declarations, as a kernel would: 'ulps(2).not_empty'");
}

void add_judging(CLI::App& app, Arguments& a) {
  single(app, "--rtol", a.rtol, "X",
         "With --atol, replaces the derived bound; 0 if only that is given");
  single(app, "--atol", a.atol, "Y", "See --rtol");
  add_declare(app, a);
  single(app, "--out", a.out, "DIR", "Where results.json goes [opsweep-out]");
  single(app, "--commit", a.commit, "TEXT", "The commit to record in the results [the checkout's]");
}

void add_planning(CLI::App& app, Arguments& a) {
  single(app, "--seed", a.seed, "N", "The sweep's seed [OPSWEEP_SEED, or a fresh one]");
  repeatable(app, "--shape", a.shapes, "3x4",
             "Pin the first input's shape; repeat it for the next");
  repeatable(app, "--attr", a.attributes, "NAME=VALUE",
             "Pin an attribute of the operators that have it");
}

void add_reruns(CLI::App& app, Arguments& a) {
  single(app, "--reruns", a.reruns, "N",
         "Run each case N more times, on the simulator under other schedules [0]");
}

void add_limits(CLI::App& app, Arguments& a) {
  single(app, "--timeout", a.timeout, "TIME", "For one case, as 500ms, 30s or 2m [30s]");
  single(app, "--jobs", a.jobs, "N", "Cores to use [all]");
}

void add_execution(CLI::App& app, Arguments& a) {
  single(
      app, "--device", a.device, "auto|sim[:sm_NN]|cuda[:N]",
      "auto takes the simulator only where there is no GPU; sim follows the code's target, or is "
      "sim:sm_80, sim:sm_89 or sim:sm_90; cuda:all shares the work among all");
  app.add_flag("--sanitize", a.sanitize, "On a GPU, run each case under compute-sanitizer too");
  single(app, "--suppressions", a.suppressions, "FILE",
         "With --sanitize: compute-sanitizer's file of reports to ignore");
  add_limits(app, a);
}

void add_running(CLI::App& app, Arguments& a) {
  add_selection(app, a);
  add_execution(app, a);
  add_judging(app, a);
}

void add_commands(CLI::App& app, Arguments& a) {
  CLI::App& run = *app.add_subcommand("run", "Sweep kernels with seeded cases");
  run.add_option("OP", a.targets, "Operators, or globs of them [all]")->type_name("");
  single(run, "--cases", a.cases, "N", "Cases for each kernel [200]");
  single(run, "--budget", a.budget, "TIME",
         "In place of --cases: time for the sweep, as 10m or 8h");
  run.add_flag("--resume", a.resume, "Go on from the journal in --out, if there is one");
  run.add_flag("--fail-fast", a.fail_fast, "Stop at the first failing case");
  run.add_flag("--exhaustive", a.exhaustive,
               "Try every input of the unary operators, up to f32's 2^32");
  run.add_flag("--large", a.large, "Try tensors past 2^31 elements");
  single(run, "--shard", a.shard, "I/N", "Only every Nth case, from number I; needs a seed");
  repeatable(run, "--in", a.inputs, "FILE[:NAME]",
             "In place of seeded cases: each input, from .npy, .npz or safetensors");
  single(run, "--dump", a.dump, "DIR", "With --in: write each kernel's outputs there as .npy");
  single(run, "--runs", a.runs, "N", "With --in: time N more launches of each kernel [0]");
  repeatable(run, "--family", a.families, "GLOB", "Only input families of this name");
  add_planning(run, a);
  single(run, "--seeds", a.seeds, "DIR", "Recorded failures, replayed first and added to [seeds]");
  add_reruns(run, a);
  add_running(run, a);

  CLI::App& replay = *app.add_subcommand("replay", "Run recorded or named cases again");
  replay.add_option("CASE", a.targets, "Case names, seed files, or folders of them")->type_name("");
  single(replay, "--dump", a.dump, "DIR", "Write each case's arrays there as .npy");
  add_reruns(replay, a);
  add_running(replay, a);

  CLI::App& seeds = *app.add_subcommand("seeds", "Say what each seed file does today");
  single(seeds, "--seeds,DIR", a.seeds, "DIR", "The folder of seed files [seeds]");
  seeds.add_flag("--prune", a.prune, "Remove those that pass, or that apply to no kernel");
  add_plugins(seeds, a);
  add_declare(seeds, a);
  add_execution(seeds, a);

  CLI::App& flaky = *app.add_subcommand("flaky", "Measure how often kernels fail");
  flaky
      .add_option("OP|CASE", a.targets, "Operators, globs of them, case names or seed files [all]")
      ->type_name("");
  single(flaky, "--runs", a.runs, "N", "Seeds to try, and reruns of one case [200]");
  add_planning(flaky, a);
  add_running(flaky, a);

  CLI::App& mutate =
      *app.add_subcommand("mutate", "Plant faults in passing kernels, and count those found");
  mutate.add_option("OP", a.targets, "Operators, or globs of them [all]")->type_name("");
  single(mutate, "--cases", a.cases, "N", "Cases for each kernel [200]");
  single(mutate, "--budget", a.budget, "TIME",
         "Score a random sample of the mutants in this time, as 10m");
  single(mutate, "--shard", a.shard, "I/N", "Only share I of N of the mutants; needs a seed");
  repeatable(mutate, "--family", a.families, "GLOB", "Only input families of this name");
  add_planning(mutate, a);
  single(mutate, "--seeds", a.seeds, "DIR",
         "Recorded failures, which count among the cases [seeds]");
  add_reruns(mutate, a);
  add_selection(mutate, a);
  single(mutate, "--device", a.device, "sim[:sm_NN]",
         "The simulator's architecture [the code's target]");
  add_limits(mutate, a);
  add_judging(mutate, a);

  CLI::App& compare = *app.add_subcommand("compare", "Judge arrays that you already have");
  compare.add_option("OP", a.targets, "The operator")->type_name("");
  repeatable(compare, "--in", a.inputs, "FILE[:NAME]",
             "Each input, in order, from .npy, .npz or safetensors");
  repeatable(compare, "--got", a.got, "FILE[:NAME]", "Each output, in order");
  repeatable(compare, "--impl", a.impls, "FILE", "A .cu file or a plugin that defines OP");
  repeatable(compare, "--attr", a.attributes, "NAME=VALUE", "An attribute of the operator");
  repeatable(compare, "--dtype", a.dtypes, "DTYPE",
             "The case's dtype, where the files hold its values in another");
  add_judging(compare, a);

  CLI::App& reference =
      *app.add_subcommand("reference", "Write an operator's expected outputs for your inputs");
  reference.add_option("OP", a.targets, "The operator")->type_name("");
  repeatable(reference, "--in", a.inputs, "FILE[:NAME]",
             "Each input, in order, from .npy, .npz or safetensors");
  repeatable(reference, "--impl", a.impls, "FILE", "A .cu file or a plugin that defines OP");
  repeatable(reference, "--attr", a.attributes, "NAME=VALUE", "An attribute of the operator");
  repeatable(reference, "--dtype", a.dtypes, "DTYPE",
             "The case's dtype, where the files hold its values in another");
  single(reference, "--out", a.out, "DIR", "Where the outputs go, as .npy [opsweep-out]");

  CLI::App& list = *app.add_subcommand("list", "Show the operators and their kernels");
  list.add_option("OP", a.targets, "Operators, or globs of them [all]")->type_name("");
  list.add_flag("--json", a.json, "As JSON");
  add_selection(list, a);
}

void add_gating(CLI::App& app, Arguments& a) {
  single(app, "--policy", a.policy, "FILE", "The devices, cases and kernels required, and waivers");
  repeatable(app, "--baseline", a.baselines, "DIR", "Earlier results to compare with");
  single(app, "--commit", a.commit, "TEXT", "The commit that all results must be of");
}

void add_nightly_commands(CLI::App& app, Arguments& a) {
  CLI::App& merge = *app.add_subcommand("merge", "Add up shards, as one run would have");
  merge.add_option("DIR", a.targets, "The shards' results")->type_name("");
  single(merge, "--out", a.out, "DIR", "Where results.json goes [opsweep-out]");
  single(merge, "--seeds", a.seeds, "DIR", "Where the findings' seed files go [seeds]");

  CLI::App& report =
      *app.add_subcommand("report", "Write results as JUnit, SARIF, HTML or Markdown");
  report.add_option("DIR", a.targets, "Results, of several devices or nights too")->type_name("");
  single(report, "--junit", a.junit, "FILE", "JUnit XML, for Jenkins or GitLab");
  single(report, "--sarif", a.sarif, "FILE", "SARIF, to annotate a pull request");
  report.add_flag("--junit-lines", a.junit_lines,
                  "Give test cases a file and line, which Jenkins's schema forbids");
  single(report, "--html", a.html, "FILE", "One page that opens offline");
  single(report, "--markdown", a.markdown, "FILE", "For a job summary or a pull request");
  add_gating(report, a);

  CLI::App& gate = *app.add_subcommand("gate", "Say whether a release may go out, and why not");
  gate.add_option("DIR", a.targets, "Results, of several devices too")->type_name("");
  gate.add_flag("--json", a.json, "As JSON");
  add_gating(gate, a);

  CLI::App& doctor = *app.add_subcommand("doctor", "Tell a kernel's fault from the machine's");
  add_selection(doctor, a);
  single(doctor, "--device", a.device, "auto|sim[:sm_NN]|cuda[:N]", "auto looks at every GPU");
  repeatable(doctor, "--arch", a.archs, "sm_62", "Ask whether the plugins would run on such a GPU");
  doctor.add_flag("--json", a.json, "As JSON");
}

const char* exit_codes_of(std::string_view command) {
  if (command == "gate") return "0 open, 1 shut, 2 a wrong call or unreadable input";
  if (command == "doctor") return "0 no problem, 1 a problem, 2 a wrong call or unreadable input";
  if (command == "report")
    return "0 written, whatever the verdict; 2 a wrong call, or a file that cannot be read or "
           "written";
  return "0 passed, 1 findings, 2 a wrong call or unreadable input, 3 no verdict";
}

std::string footer_of(std::string_view command) {
  std::string text = "Examples:\n";
  for (const Example& example : examples) {
    if (example.command == command)
      text += fmt::format("  # {}\n  {}\n", example.purpose, example.line);
  }
  return fmt::format("{}\nExit codes: {}.", text, exit_codes_of(command));
}

void add_help_commands(CLI::App& app, Arguments& a) {
  app.add_subcommand("completion", "Print the script that completes commands in a shell")
      ->add_option("SHELL", a.targets, "bash, zsh or fish")
      ->type_name("");
  app.add_subcommand("help", "Show a command's options and examples")
      ->add_option("COMMAND", a.targets, "The command")
      ->type_name("");
  for (CLI::App* command : app.get_subcommands({})) command->footer(footer_of(command->get_name()));
  app.footer(footer_of(""));
}

[[noreturn]] void reject(const CLI::App& app, const std::string& word) {
  Words choices;
  if (!word.starts_with('-')) {
    for (const CLI::App* command : app.get_subcommands({})) choices.push_back(command->get_name());
    throw BadInput(unknown("command", word, choices));
  }
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) choices.push_back("--" + name);
  }
  throw BadInput(unknown("flag", word.substr(0, word.find('=')), choices));
}

std::string help_on(CLI::App& app, const Words& topics) {
  app.clear();  // or it would be the help on `help`
  if (topics.empty()) return app.help();
  for (const CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() == topics[0]) return command->help(app.get_name());
  }
  reject(app, topics[0]);
}

bool writes_results(std::string_view command) {
  return std::ranges::count(std::array{"run", "replay", "flaky", "mutate", "compare", "merge"},
                            command) > 0;
}

// Where a command line that is wrong was meant to write results. A mistyped command counts only
// if it has an --out.
std::optional<std::string> results_folder(const Words& words) {
  std::optional<std::string> folder;
  if (!words.empty() && words[0] == "reference") return folder;  // its --out is for arrays
  if (!words.empty() && writes_results(words[0])) folder = Arguments().out;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--out" && i + 1 < words.size()) folder = words[i + 1];
    if (words[i].starts_with("--out=")) folder = words[i].substr(words[i].find('=') + 1);
  }
  return folder;
}

std::optional<Arguments> parse_words(int argc, const char* const* argv) {
  Arguments arguments;
  arguments.program = argv[0];
  arguments.words.assign(argv + 1, argv + argc);
  CLI::App app("Checks CUDA kernels against exact references, and says why they fail.", "opsweep");
  app.set_version_flag("--version", "opsweep " + installation::version());
  app.allow_extras()->require_subcommand(0, 1);
  add_commands(app, arguments);
  add_nightly_commands(app, arguments);
  add_help_commands(app, arguments);
  if (argc > 1 && arguments.words[0] == completion_request) {
    std::cout << complete(app, {arguments.words.begin() + 1, arguments.words.end()});
    return std::nullopt;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw BadInput(error.what());
  }
  for (const std::string& word : app.remaining()) reject(app, word);
  if (app.get_subcommands().empty()) throw BadInput("name a command\n\n" + app.help());
  const CLI::App& command = *app.get_subcommands()[0];
  for (const std::string& word : command.remaining()) {
    if (word != "--") reject(command, word);
  }
  arguments.command = command.get_name();
  if (arguments.command != "help" && arguments.command != "completion") return arguments;
  std::cout << (arguments.command == "help" ? help_on(app, arguments.targets)
                                            : completion_script(arguments.targets));
  return std::nullopt;
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  std::optional<Arguments> arguments;
  try {
    arguments = parse_words(argc, argv);
  } catch (const BadInput&) {
    if (const auto folder = results_folder({argv + 1, argv + argc})) mark_superseded(*folder);
    throw;
  }
  // merge does so itself, once it knows that --out is none of its inputs.
  if (arguments && writes_results(arguments->command) && arguments->command != "merge")
    mark_superseded(arguments->out);
  return arguments;
}

}  // namespace opsweep
