#include "python/native/requests.hpp"

#include <fmt/core.h>

#include <set>

#include "core/case_size.hpp"
#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/exit_code.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/diagnose/compare.hpp"
#include "harness/generate/generate.hpp"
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
  spec_of(seed.name);
  return seed;
}

// A function may take no shapes or attributes but the pinned ones.
std::vector<Seed> recorded_seeds(const Plan& plan, const KernelEntry& kernel,
                                 const Overrides& overrides) {
  if (plan.seed_folder.empty()) return {};
  std::vector<Seed> seeds = read_seeds(Path(plan.seed_folder) / kernel.op->name);
  const bool pinned = !overrides.shapes.empty() || !overrides.attributes.empty();
  std::erase_if(seeds, [&](const Seed& seed) {
    const Overrides& own = seed.name.overrides;
    return seed.name.op != kernel.op || seed.name.dtype != kernel.dtype ||
           (pinned &&
            (seed.kernel != kernel.name || !std::ranges::includes(own.shapes, overrides.shapes) ||
             !std::ranges::includes(own.attributes, overrides.attributes)));
  });
  return seeds;
}

// The dtypes of the operator that take these inputs. There are several where only an output tells
// them apart. Throws BadInput where there is none.
std::vector<DTypes> dtypes_taking(const Operator& op, const Arrays& inputs) {
  if (inputs.size() != op.inputs.size()) {
    throw BadInput(fmt::format("{} has {} ({}), and got {}", op.name,
                               counted(std::ssize(op.inputs), "input"), join(op.inputs, ", "),
                               inputs.size()));
  }
  const auto first_mismatch = [&](DTypes dtype) {
    std::size_t i = 0;
    while (i < inputs.size() && inputs[i].dtype() == op.dtype_of(i, dtype)) ++i;
    return i;
  };
  std::vector<DTypes> taking = op.dtypes;
  std::erase_if(taking, [&](DTypes dtype) { return first_mismatch(dtype) < inputs.size(); });
  if (!taking.empty()) return taking;
  const DTypes nearest = std::ranges::max(op.dtypes, {}, first_mismatch);
  const std::size_t i = first_mismatch(nearest);
  if (i == 0 && !op.fixed_dtypes.contains(op.inputs[0])) op.require(inputs[0].dtype());
  throw BadInput(fmt::format("{} has dtype {}, and must have dtype {} for {} in {}", op.inputs[i],
                             name_of(inputs[i].dtype()), name_of(op.dtype_of(i, nearest)), op.name,
                             name_of(nearest)));
}

// Why these cannot be the case's outputs whatever their values, or nothing.
std::optional<Fault> mismatch(const CaseSpec& spec, const std::vector<DTypes>& dtypes,
                              const Outputs& got) {
  const Operator& op = *spec.op;
  const auto refuse = [](const char* site, const std::string& message) {
    return make_fault(Cause::launch_error, message, site);
  };
  if (got.dtypes.size() != op.outputs.size()) {
    return refuse("count", fmt::format("{} has {} ({}), and got {}", op.name,
                                       counted(std::ssize(op.outputs), "output"),
                                       join(op.outputs, ", "), got.dtypes.size()));
  }
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    const std::size_t tensor = op.inputs.size() + i;
    if (got.dtypes[i] == name_of(op.dtype_of(tensor, spec.dtype))) continue;
    std::set<std::string> wanted;
    for (const DTypes dtype : dtypes) wanted.insert(name_of(op.dtype_of(tensor, dtype)));
    return refuse("dtype", fmt::format("{} has dtype {}, and must have dtype {}", op.outputs[i],
                                       got.dtypes[i],
                                       join(std::vector(wanted.begin(), wanted.end()), " or ")));
  }
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    if (got.arrays[i].shape() == spec.outputs[i]) continue;
    return refuse("shape", fmt::format("{} has shape {}, and must have shape {} for these inputs",
                                       op.outputs[i], bracketed(got.arrays[i].shape()),
                                       bracketed(spec.outputs[i])));
  }
  return {};
}

KernelResult refused(const CaseSpec& spec, const Fault& fault) {
  KernelResult result;
  result.op = spec.op->name;
  result.dtype = name_of(spec.dtype);
  result.cases = 1;
  result.elements = spec.largest_tensor();
  Finding& finding = result.findings.emplace_back();
  finding.cause = fault.cause;
  finding.message = fault.message;
  finding.identity.site = fault.site;
  finding.count = 1;
  finding.case_elements = finding.shrunk_elements = result.elements;
  result.set_status();
  return result;
}

int dispatch(const std::vector<std::string>& words) {
  std::vector<const char*> argv{"opsweep"};
  for (const std::string& word : words) argv.push_back(word.c_str());
  const auto arguments = parse_arguments(static_cast<int>(argv.size()), argv.data());
  if (!arguments) return exit_passed;
  if (!arguments->impls.empty()) {
    throw BadInput(
        "--impl needs the opsweep program, which is built with nvcc; the Python package loads no "
        "plugin, and has the built-in operators alone");
  }
  if (arguments->command == "report") return report_command(*arguments);
  if (arguments->command == "gate") return gate_command(*arguments);
  if (arguments->command == "merge") return merge_command(*arguments);
  if (arguments->command == "compare") return compare_command(*arguments);
  throw BadInput(fmt::format(
      "'{}' needs the opsweep program, which is built with nvcc; the Python package has "
      "report, gate, merge and compare",
      arguments->command));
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
    Overrides overrides{{}, plan.attributes};
    for (const auto& [name, value] : overrides.attributes) kernel.op->attribute(name);
    for (const Shape& shape : plan.shapes) {
      check_size(shape);
      overrides.shapes.emplace(overrides.shapes.size(), shape);
    }
    assignment.planner.emplace(plan.seed, *kernel.op, kernel.dtype, kernel.declarations, overrides);
    assignment.planner->omit_schedules();
    seeds = recorded_seeds(plan, kernel, overrides);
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

std::string compare_arrays(const Subject& subject, Arrays inputs, const Outputs& got,
                           const Attributes& attributes) {
  const Stopwatch clock;
  const Operator& op = find_operator(subject.op);
  std::vector<DTypes> dtypes = dtypes_taking(op, inputs);
  const auto fitting = std::ranges::find_if(dtypes, [&](DTypes dtype) {
    return !got.dtypes.empty() && got.dtypes[0] == name_of(op.dtype_of(inputs.size(), dtype));
  });
  if (fitting != dtypes.end()) dtypes = {DTypes(*fitting)};
  for (const auto& [name, value] : attributes) op.attribute(name).check(value);
  Case c{&op, dtypes[0], std::move(inputs), attributes};
  complete_for_judging(c);
  const CaseSpec spec = c.spec();
  Declarations declared(subject.declarations, op);
  Accuracy& accuracy = declared.accuracy;
  accuracy.may_sum = accuracy.may_sum || spec.broadcasts();
  accuracy.depth = subject.depth;

  Results results = blank("compare", "", no_device().info);
  const std::optional<Fault> fault = mismatch(spec, dtypes, got);
  KernelResult& result = results.kernels.emplace_back(
      fault ? refused(spec, *fault) : compare_outputs(c, got.arrays, accuracy));
  result.name = subject.name;
  result.declarations = declared.spelled;
  results.complete = true;
  results.seconds = clock.seconds();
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

int run_command_line(const std::vector<std::string>& words) {
  return exit_code_of([&] { return dispatch(words); });
}

}  // namespace opsweep::python
