#include "reports/gate_mutation.hpp"

#include <fmt/core.h>

#include "reports/mutation.hpp"
#include "reports/weakness.hpp"

namespace opsweep {
namespace {

// A sample vouches only for the lower end of its interval.
double proven_score(const Mutation& mutation, std::int64_t out_of) {
  if (out_of == 0) return 0;
  if (mutation.untried > 0) return interval_95(mutation.killed, out_of).low;
  return static_cast<double>(mutation.killed) / static_cast<double>(out_of);
}

struct Score {
  const Mutation* mutation = nullptr;
  std::vector<Weakness> weaknesses = {};  // of its sweep
};

// By title, the score of each kernel's strongest sweep. That is judged by all the mutants, since a
// weak sweep leaves many unchanged, and so does well on the rest. A tie takes the lower score.
std::map<std::string, Score> strongest_scores(const std::vector<Run>& runs) {
  const auto rank = [](const Mutation& one) {
    return std::tuple(proven_score(one, one.mutants), -proven_score(one, one.changed()),
                      one.mutants);
  };
  std::map<std::string, Score> all;
  for (const Run& run : runs) {
    for (const KernelResult& kernel : run.results.kernels) {
      if (!kernel.mutation) continue;
      Score& known = all[kernel.title()];
      if (known.mutation == nullptr || rank(*kernel.mutation) > rank(*known.mutation))
        known = {&*kernel.mutation, weaknesses_of(run.results, kernel)};
    }
  }
  return all;
}

// "" if the score is enough.
std::string shortfall(const Score& best, const IndexedKernel& swept, bool of_changed,
                      double least) {
  const auto& [mutation, weaknesses] = best;
  if (mutation == nullptr) return "has no score from opsweep mutate";
  if (of_changed && weaknesses.size() > weaknesses_of(*swept.results, *swept.kernel).size())
    return "has a score only from a weaker sweep, which " + weaknesses[0].text;
  const double score =
      proven_score(*mutation, of_changed ? mutation->changed() : mutation->mutants);
  if (score >= least) return {};
  return "has " + score_text(*mutation) +
         (mutation->untried > 0 ? ", in a sample that proves no more than " + percent(score) : "");
}

}  // namespace

void check_mutation_scores(const std::vector<Run>& runs, const KernelIndex& index,
                           const Policy& policy, Waivers& waivers) {
  auto scores = strongest_scores(runs);
  for (const bool of_changed : {false, true}) {
    const auto least =
        of_changed ? policy.min_mutation_score_of_changed : policy.min_mutation_score;
    if (!least) continue;
    for (const auto& [device, kernels] : index) {
      for (const auto& [title, one] : kernels) {
        // One that fails can have no score, and is judged by its findings.
        if (!one.checked || !one.findings.empty()) continue;
        const std::string text = shortfall(scores[title], one, of_changed, *least);
        if (text.empty()) continue;
        waivers.judge_gap(*one.kernel,
                          kernel_remark("min_mutation_score", device, *one.kernel,
                                        fmt::format("{}; the policy's min_mutation_score{} is {}",
                                                    text, of_changed ? "_of_changed" : "", *least),
                                        name_of(Reason::no_score)));
      }
    }
  }
}

}  // namespace opsweep
