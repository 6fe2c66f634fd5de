#include "python/native/requests.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "core/case_size.hpp"
#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/generate/generate.hpp"
#include "harness/judge/judge.hpp"
#include "harness/sweep/describe.hpp"
#include "reports/json.hpp"
#include "reports/read_results.hpp"

namespace opsweep::python {
namespace {

class Collector final : public SweepListener {
 public:
  explicit Collector(Results& results) : results_(results) {}

  void progressed(double /*fraction*/, const KernelEntry& /*kernel*/) override {}
  void could_not_record(const std::string& error) override { results_.unfinished = error; }
  void finished(const KernelResult& result) override {
    results_.kernels.push_back(result);
    results_.kernels.back().asked_for = true;
  }

 private:
  Results& results_;
};

Results blank(const char* command, const std::string& seed, const DeviceInfo& device) {
  Arguments arguments;
  arguments.command = command;
  return blank_results(arguments, seed, {.info = device}, {});
}

Seed read_replayed(const std::string& word) {
  std::error_code ignored;
  if (std::filesystem::exists(word, ignored) || lower(word).ends_with(".json"))
    return read_seed(word);
  Seed seed;
  seed.name = parse_case_name(word);
  outline_of(seed.name);
  return seed;
}

// A function may take no shapes or attributes but the pinned ones.
std::vector<Seed> recorded_seeds(const Plan& plan, const KernelEntry& kernel, const Pins& pins) {
  if (plan.seed_folder.empty()) return {};
  std::vector<Seed> seeds = read_seeds(Path(plan.seed_folder) / kernel.op->name);
  const bool pinned = !pins.shapes.empty() || !pins.attributes.empty();
  std::erase_if(seeds, [&](const Seed& seed) {
    const Pins& own = seed.name.pins;
    return seed.name.op != kernel.op || seed.name.dtype != kernel.dtype ||
           (pinned &&
            (seed.kernel != kernel.name || !std::ranges::includes(own.shapes, pins.shapes) ||
             !std::ranges::includes(own.attributes, pins.attributes)));
  });
  return seeds;
}

void check_tensors(const Operator& op, DTypes dtype, const Arrays& arrays, bool outputs) {
  const std::vector<std::string>& names = outputs ? op.outputs : op.inputs;
  if (arrays.size() != names.size()) {
    throw BadInput(fmt::format("{} has {} ({}), and got {}", op.name,
                               counted(std::ssize(names), outputs ? "output" : "input"),
                               join(names, ", "), arrays.size()));
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const DType wanted = op.dtype_of(i + (outputs ? op.inputs.size() : 0), dtype);
    if (arrays[i].dtype() == wanted) continue;
    throw BadInput(fmt::format("{} has dtype {}, and must have dtype {} for {} in {}", names[i],
                               name_of(arrays[i].dtype()), name_of(wanted), op.name,
                               name_of(dtype)));
  }
}

// That of the first array which follows the case's dtype. Where the operator has pairs, the first
// output gives the second.
DTypes dtype_of_arrays(const Operator& op, const Arrays& inputs, const Arrays& got) {
  if (inputs.empty() || got.empty()) return op.dtypes[0];
  if (op.fixed_dtypes.contains(op.inputs[0])) return got[0].dtype();
  const DTypes pair{inputs[0].dtype(), got[0].dtype()};
  std::vector<DTypes> alike = op.dtypes;
  std::erase_if(alike, [&](DTypes own) { return own.input != pair.input; });
  return alike.empty() ? pair.input : alike.size() == 1 ? alike[0] : pair;
}

int complain(const char* label, const std::exception& error, int code) {
  std::fprintf(stderr, "opsweep: %s: %s\n", label, printable(error.what()).c_str());
  return code;
}

}  // namespace

std::string sweep_function(const Subject& subject, const Plan& plan, const CalleeSource& callee) {
  const Stopwatch clock;
  KernelEntry kernel;
  kernel.plugin = std::make_shared<Plugin>();
  kernel.name = subject.name;
  kernel.op = &find_operator(subject.op);
  kernel.dtype = parse_dtypes(subject.dtype);
  kernel.op->require(kernel.dtype);
  kernel.declarations = Declarations(subject.declarations, *kernel.op);
  // The function makes its own outputs, so there are none to poison or to lay over an input.
  kernel.declarations.zeroed_outputs = true;
  const std::vector<InPlace> overwritten = std::exchange(kernel.declarations.in_place, {});

  SweepSettings settings;
  settings.device.info = subject.device;
  settings.reruns = plan.reruns;
  Assignment assignment;
  assignment.kernel = &kernel;
  std::vector<Seed> seeds;
  if (plan.replayed.empty()) {
    Pins pins{{}, plan.attributes};
    for (const auto& [name, value] : pins.attributes) kernel.op->attribute(name);
    for (const Shape& shape : plan.shapes) {
      check_size(shape);
      pins.shapes.emplace(pins.shapes.size(), shape);
    }
    assignment.planner.emplace(plan.seed, *kernel.op, kernel.dtype, kernel.declarations, pins);
    seeds = recorded_seeds(plan, kernel, pins);
    settings.cases = plan.cases;
    if (!plan.seed_folder.empty()) settings.seed_folder = plan.seed_folder;
  } else {
    seeds = {read_replayed(plan.replayed)};
    settings.purpose = SweepSettings::Purpose::replay;
  }
  for (const Seed& seed : seeds) assignment.seeds.push_back(&seed);

  Results results = settings.is_replay()
                        ? blank("replay", std::to_string(seeds[0].name.seed), subject.device)
                        : blank("run", std::to_string(plan.seed), subject.device);
  Collector collector(results);
  kernel.callee = &callee(overwritten);
  sweep({assignment}, settings, collector);
  results.complete = results.unfinished.empty();
  results.seconds = clock.seconds();
  return results_json(results);
}

std::string compare_arrays(const Subject& subject, Arrays inputs, const Arrays& got,
                           const Attributes& attributes) {
  const Stopwatch clock;
  const Operator& op = find_operator(subject.op);
  const DTypes dtype = dtype_of_arrays(op, inputs, got);
  op.require(dtype);
  check_tensors(op, dtype, inputs, false);
  check_tensors(op, dtype, got, true);
  for (const auto& [name, value] : attributes) op.attribute(name).check(value);
  Case c{&op, dtype, std::move(inputs), attributes};
  complete_for_judging(c);
  const Outline outline = c.outline();
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].shape() == outline.outputs[i]) continue;
    throw BadInput(fmt::format("{} has shape {}, and must have shape {} for these inputs",
                               op.outputs[i], bracketed(got[i].shape()),
                               bracketed(outline.outputs[i])));
  }
  Declarations declared(subject.declarations, op);
  Accuracy& accuracy = declared.accuracy;
  accuracy.may_sum = accuracy.may_sum || outline.broadcasts();
  accuracy.depth = subject.depth;

  Results results = blank("compare", "", no_device().info);
  KernelResult& result = results.kernels.emplace_back();
  const Judgement judgement = judge(c, got, accuracy);
  result.name = subject.name;
  result.op = op.name;
  result.dtype = name_of(dtype);
  result.declarations = declared.spelled;
  result.cases = 1;
  result.elements = outline.largest_tensor();
  result.errors = judgement.errors;
  for (const Fault& fault : judgement.faults) {
    Finding& finding = result.findings.emplace_back();
    const Failure failure{c, fault};
    describe(failure, accuracy, finding);
    finding.count = 1;
    finding.elements = fault.elements;
    finding.case_elements = result.elements;
    finding.identity.site = fault.site;
    finding.accepted_by = accepting_accuracy(failure, got, accuracy);
  }
  result.conclude();
  results.complete = true;
  results.seconds = result.seconds.check = clock.seconds();
  return results_json(results);
}

std::pair<std::string, std::string> identify(const std::string& replayed) {
  const CaseName name = read_replayed(replayed).name;
  return {name.op->name, name_of(name.dtype)};
}

std::string results_text(const std::string& json) {
  const Results results = parse_results(json);
  std::string text = kernel_text(results.kernels, Palette());
  if (results.device.kind == "none") return text;
  return fmt::format("{} on {}\n{}", results.command == "run" ? "seed " + results.seed : "replayed",
                     describe(results.device), text);
}

int run_command_line(const std::vector<std::string>& words) try {
  std::vector<const char*> argv{"opsweep"};
  for (const std::string& word : words) argv.push_back(word.c_str());
  const auto arguments = parse_arguments(static_cast<int>(argv.size()), argv.data());
  if (!arguments) return exit_passed;
  if (arguments->command == "report") return report_command(*arguments);
  if (arguments->command == "gate") return gate_command(*arguments);
  if (arguments->command == "merge") return merge_command(*arguments);
  if (arguments->command == "compare") return compare_command(*arguments);
  throw BadInput(fmt::format(
      "'{}' needs the opsweep program, which is built with nvcc; the Python package has "
      "report, gate, merge and compare",
      arguments->command));
} catch (const BadInput& error) {
  return complain("error", error, exit_bad_input);
} catch (const std::filesystem::filesystem_error& error) {
  return complain("error", error, exit_bad_input);
} catch (const NoVerdict& error) {
  return complain("no verdict", error, exit_no_verdict);
} catch (const std::exception& error) {
  return complain("internal error", error, exit_no_verdict);
}

}  // namespace opsweep::python
