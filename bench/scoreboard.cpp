// scoreboard SEED SHARDS [OP...]: the mutants that a default sweep kills, beside the usual test. It
// takes one built-in kernel of each operator, in a dtype that the seed picks, and one share of its
// mutants. It prints the survivors to standard error.
//
// The usual test is five normal random inputs, compared with a float64 reference by rtol and atol.
// It gets every benefit of the doubt: the sweep's own odd shapes, layouts and attributes, poisoned
// outputs, and credit for anything that stops a launch, such as a read out of bounds.

#include <fmt/core.h>

#include <random>
#include <thread>

#include "core/text.hpp"
#include "harness/diagnose/checker.hpp"
#include "harness/generate/generate.hpp"
#include "harness/request/request.hpp"
#include "reports/console.hpp"

namespace opsweep {
namespace {

constexpr int usual_cases = 5;
constexpr int usual_tests = 2;

// The first is torch.testing.assert_close's.
Tolerance tolerance_of(int test, const Format& format) {
  if (!format.is_float()) return {};
  if (test == 1) return {1e-2, 1e-2};
  switch (format.dtype) {
    case DType::f16: return {1e-3, 1e-5};
    case DType::bf16: return {1.6e-2, 1e-5};
    case DType::f32: return {1.3e-6, 1e-5};
    case DType::f64: return {1e-7, 1e-7};
    default: return {};  // it compares 8-bit floats exactly
  }
}

// Integers are normal too, with a deviation of 30.
Case with_normal_values(Case c, std::mt19937_64& engine) {
  std::normal_distribution<double> normal;
  const IterationSpace space = c.space();
  for (int input = 0; input < std::ssize(c.inputs); ++input) {
    Array& array = c.inputs[input];
    const Format& format = array.format();
    for (std::int64_t i = 0; i < array.size() && !space.structures.contains(input); ++i) {
      const double x = normal(engine);
      array.set(
          i, format.is_float() ? format.from_double(x) : format.from_integer(std::lround(30 * x)));
    }
  }
  c.setup.schedule = 0;
  return c;
}

// For each element of each output in turn, whether it is outside the test's tolerance.
std::vector<bool> misses(const Arrays& outputs, const std::vector<std::vector<Expected>>& wanted,
                         int test) {
  std::vector<bool> all;
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const Format& format = outputs[output].format();
    const auto [rtol, atol] = tolerance_of(test, format);
    for (std::int64_t i = 0; i < outputs[output].size(); ++i) {
      const Expected& expected = wanted[output][i];
      const double x = format.value(outputs[output][i]);
      const double right = format.value(expected.bits);
      all.push_back(
          expected.judged && x != right && !(std::isnan(x) && std::isnan(right)) &&
          !(std::isfinite(right) && std::abs(x - right) <= atol + rtol * std::abs(right)));
    }
  }
  return all;
}

std::vector<std::vector<Expected>> expectations(const Case& c, const Arrays& outputs) {
  const Accuracy accuracy;
  std::vector<std::vector<Expected>> all;
  for (const Array& got : outputs) {
    const auto output = static_cast<int>(all.size());
    std::vector<Expected>& own = all.emplace_back(got.size());
    const auto keep = [&](std::int64_t index, std::span<const Expected> some) {
      std::ranges::copy(some, own.begin() + index);
    };
    c.op->reference(c, output, accuracy)->expect(keep, nullptr);
  }
  return all;
}

using Verdicts = std::array<bool, usual_tests>;  // whether each usual test fails

class UsualTest {
 public:
  UsualTest(const KernelEntry& kernel, const Device& device, std::uint64_t seed)
      : zeroes_outputs_(kernel.declarations.zeroed_outputs), executor_(kernel, device, timeout_) {
    const Planner planner(seed, *kernel.op, kernel.dtype, kernel.declarations, {});
    std::mt19937_64 engine(seed);
    executor_.instrument({.lists_mutants = true});
    // From past the sweep's first round, whose cases are all plain.
    for (int index = 11; cases_.size() < usual_cases; ++index) {
      const CaseName name =
          planner.plan(index, [&](const CaseSpec& spec) { return executor_.accepts(spec); });
      if (spec_of(name).space.work < 2) continue;
      const Case c = with_normal_values(generate(name), engine);
      const Execution run = executor_.run(c, zeroes_outputs_);
      for (const LaunchedKernel& launched : run.launched) {
        for (const protocol::Mutant& mutant : launched.code->mutants) mutants.insert(mutant.id);
      }
      Input& input = cases_.emplace_back(c, expectations(c, run.outputs.value()));
      for (int test = 0; test < usual_tests; ++test) {
        input.original[test] = misses(*run.outputs, input.wanted, test);
        false_alarms[test] |= std::ranges::count(input.original[test], true) > 0;
      }
    }
  }

  // A test kills it only by an element at which that test passes the original.
  Verdicts kills(std::uint64_t mutant) try {
    if (++tried_ % 100 == 0) executor_.restart();  // a worker keeps every mutant's code
    executor_.instrument({.mutant = mutant});
    Verdicts killed{};
    for (const auto& [c, wanted, original] : cases_) {
      const auto outputs = executor_.run(c, zeroes_outputs_).outputs;
      for (int test = 0; test < usual_tests; ++test) {
        killed[test] |= !outputs || !std::ranges::equal(misses(*outputs, wanted, test),
                                                        original[test], std::less_equal());
      }
      if (std::ranges::count(killed, false) == 0) break;
    }
    return killed;
  } catch (const NoVerdict&) {
    return {};  // the score leaves out what cannot be simulated
  }

  std::set<std::uint64_t> mutants;
  Verdicts false_alarms{};

 private:
  struct Input {
    Case c;
    std::vector<std::vector<Expected>> wanted;
    std::array<std::vector<bool>, usual_tests> original = {};  // its misses
  };

  bool zeroes_outputs_;
  int tried_ = 0;
  AdaptiveTimeout timeout_{default_timeout, 1};
  WorkerExecutor executor_;
  std::vector<Input> cases_;
};

// By test, and then for opsweep.
class Scoreboard final : public RunObserver {
 public:
  explicit Scoreboard(const Request& request) : request_(request) {}

  void finished(const KernelResult& result) override {
    fmt::print(stderr, "{}", kernel_text({&result, 1}, {}));
    if (!result.mutation && result.findings.empty()) return;
    ++kernels_;
    false_alarms_.back() += result.findings.empty() ? 0 : 1;
    UsualTest usual(request_.kernels[0], request_.settings.device, *request_.seed);
    for (int test = 0; test < usual_tests; ++test)
      false_alarms_[test] += usual.false_alarms[test] ? 1 : 0;
    if (result.mutation) add_mutants(*result.mutation, usual);
  }

  void print() const {
    constexpr const char* names[] = {"Five normal inputs, PyTorch's default tolerances",
                                     "Five normal inputs, rtol = atol = 1e-2",
                                     "opsweep's default sweep"};
    fmt::print(
        "| test | killed, of {} that change any bit | of all {} | false alarms, on {} kernels "
        "|\n|---|---|---|---|\n",
        grouped(changed_), grouped(mutants_), kernels_);
    for (int test = 0; test <= usual_tests; ++test) {
      const auto killed = static_cast<double>(killed_[test]);
      fmt::print("| {} | {} ({:.1f}%) | {:.1f}% | {} |\n", names[test], grouped(killed_[test]),
                 100 * killed / changed_, 100 * killed / mutants_, false_alarms_[test]);
    }
  }

 private:
  void add_mutants(const Mutation& mutation, UsualTest& usual) {
    mutants_ += mutation.mutants;
    changed_ += mutation.changed();
    killed_.back() += mutation.killed;
    for (const std::uint64_t id : usual.mutants) {
      if (!request_.mutation->includes(id)) continue;
      const Verdicts killed = usual.kills(id);
      for (int test = 0; test < usual_tests; ++test) killed_[test] += killed[test] ? 1 : 0;
      const auto missed =
          std::ranges::find(mutation.unchanged, fmt::format("{:016x}", id), &Survivor::id);
      if (std::ranges::count(killed, true) == 0 || missed == mutation.unchanged.end()) continue;
      ++changed_;
      fmt::print(stderr, "only the usual test kills {}: {}\n", missed->source, missed->change);
    }
  }

  const Request& request_;
  std::int64_t kernels_ = 0, mutants_ = 0, changed_ = 0;
  std::array<std::int64_t, usual_tests + 1> killed_{}, false_alarms_{};
};

std::vector<KernelEntry> one_for_each_operator(const std::vector<KernelEntry>& all,
                                               std::uint64_t seed) {
  std::map<std::string, std::vector<const KernelEntry*>> by_operator;
  for (const KernelEntry& kernel : all) {
    if (kernel.name.find("cublas") == std::string::npos)
      by_operator[kernel.op->name].push_back(&kernel);
  }
  std::vector<KernelEntry> chosen;
  chosen.reserve(by_operator.size());
  for (const auto& [name, kernels] : by_operator)
    chosen.push_back(*kernels[Random(Key(seed).with(name)).between(0, std::ssize(kernels) - 1)]);
  return chosen;
}

void compare_tests(std::uint64_t seed, std::int64_t shards, std::vector<std::string> globs) {
  Request request;
  request.command = "mutate";
  request.seed = seed;
  SweepSettings& settings = request.settings;
  settings.cases = default_cases;
  settings.jobs = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
  settings.device = open_device("sim");
  settings.device.cores = std::make_shared<CoreShare>(settings.jobs);
  if (globs.empty()) globs = {"*"};
  OperatorSet operators;
  for (const std::string& glob : globs) operators.merge(settings.catalogue.match(glob));
  request.mutation.emplace();
  Scoreboard scoreboard(request);
  for (const KernelEntry& kernel :
       one_for_each_operator(load_built_in_kernels(settings.device, settings.timeout), seed)) {
    if (!operators.contains(kernel.op)) continue;
    request.kernels = {kernel};
    request.targets = {{kernel.op->name, {kernel.op}}};
    // Kernels share much code, so each takes another share of the mutants.
    request.mutation = {std::nullopt, {request.mutation->shard.number % shards + 1, shards}};
    run(request, scoreboard);
  }
  scoreboard.print();
}

}  // namespace
}  // namespace opsweep

int main(int argc, char** argv) try {
  const auto shards = argc < 3 ? std::nullopt : opsweep::parse_unsigned(argv[2]);
  if (shards.value_or(0) == 0)
    throw opsweep::BadInput("give a seed, and a number of shards from 1");
  opsweep::compare_tests(opsweep::parse_seed(argv[1], "the seed"),
                         static_cast<std::int64_t>(*shards), {argv + 3, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "scoreboard: %s\n", error.what());
  return 2;
}
