#include "harness/mutate/baseline.hpp"

#include "harness/diagnose/batch_invariance.hpp"
#include "harness/generate/budget.hpp"
#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"

namespace opsweep {
namespace {

// Of inputs and outputs. Cases past this are made again for each mutant that gets to them.
constexpr std::size_t most_kept_bytes = std::size_t{1} << 30;

struct Candidate {
  CaseName name;
  const Case* shrunk;  // or null, for the case of that name
  double work;
};

std::vector<Candidate> cheapest_first(const std::vector<CaseName>& names,
                                      const Assignment& assignment) {
  std::vector<Candidate> all;
  const auto add_named = [&](const CaseName& name) {
    // A case of the large tier runs only in part.
    if (name.repeats == 1) all.push_back({name, nullptr, work_of(spec_of(name))});
  };
  std::ranges::for_each(names, add_named);
  for (const Seed* seed : assignment.seeds) {
    if (seed->shrunk && seed->shrunk->setup.repeats == 1)
      all.push_back({seed->name, &*seed->shrunk, work_of(seed->shrunk->spec())});
    if (!is_given(seed->name)) add_named(seed->name);
  }
  // Jobs finish their cases in any order.
  std::ranges::sort(all, [](const Candidate& a, const Candidate& b) {
    return a.work != b.work ? a.work < b.work : a.name.text() < b.name.text();
  });
  return all;
}

void add_mutants(const Execution& execution, std::size_t position,
                 std::map<std::uint64_t, ListedMutant>& all) {
  const auto add_to = [&](std::vector<std::size_t>& cases) {
    if (cases.empty() || cases.back() != position) cases.push_back(position);
  };
  for (const LaunchedKernel& kernel : execution.launched) {
    for (const protocol::Mutant& mutant : kernel.code->mutants)
      add_to(all.try_emplace(mutant.id, mutant).first->second.launching);
    for (const std::uint64_t id : kernel.reached_mutants) add_to(all.at(id).reaching);
  }
}

// The other instances of a template are most likely for other dtypes.
std::string template_of(const protocol::KernelCode& code) {
  return code.name.substr(0, code.name.find('<'));
}

std::size_t bytes_in(const Arrays& arrays) {
  std::size_t bytes = 0;
  for (const Array& array : arrays) bytes += array.bytes().size();
  return bytes;
}

}  // namespace

Baseline run_baseline(const std::vector<CaseName>& names, const Assignment& assignment,
                      std::span<const protocol::KernelCode> own_code, Checker& checker,
                      int reruns) {
  Baseline baseline;
  std::map<std::uint64_t, ListedMutant> mutants;
  std::set<std::string> launched;
  std::size_t kept_bytes = 0;
  const auto observe = [&](const Execution& execution) {
    add_mutants(execution, baseline.cases.size(), mutants);
    for (const LaunchedKernel& kernel : execution.launched)
      launched.insert(template_of(*kernel.code));
  };
  checker.executor().instrument({.lists_mutants = true, .observe = observe});
  for (const auto& [name, shrunk, work] : cheapest_first(names, assignment)) {
    Case c = shrunk != nullptr ? *shrunk : generate(name);
    if (!checker.objection(c).empty()) continue;
    const Stopwatch clock;
    Verdict verdict = checker.run_unjudged(c, reruns).verdict;
    if (checker.kernel().declarations.batch_invariant && verdict.execution.faults.empty())
      compare_batches(c, checker, verdict);
    Execution& run = verdict.execution;
    if (!run.faults.empty() || !run.outputs) {
      throw NoVerdict(Reason::no_score, "it passed " + name.text() +
                                            " once, and then failed it with no fault planted");
    }
    PassedCase& passed = baseline.cases.emplace_back(name, nullptr, clock.seconds());
    kept_bytes += bytes_in(c.inputs) + bytes_in(*run.outputs);
    if (kept_bytes <= most_kept_bytes || shrunk != nullptr)
      passed.values = std::make_shared<PassedCase::Values>(std::move(c), std::move(*run.outputs));
  }
  checker.executor().instrument({});
  for (const protocol::KernelCode& code : own_code) {
    if (launched.contains(template_of(code))) continue;
    for (const protocol::Mutant& mutant : code.mutants) mutants.try_emplace(mutant.id, mutant);
  }
  for (auto& [id, mutant] : mutants) baseline.mutants.push_back(std::move(mutant));
  return baseline;
}

}  // namespace opsweep
