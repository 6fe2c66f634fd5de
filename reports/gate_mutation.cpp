#include "reports/gate_mutation.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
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

struct KernelRun {
  const Results& results;
  const KernelResult& kernel;
};

// A built plugin differs from one GPU to another, so there only the commit can tell.
bool has_other_code(const Results& scored, const Results& swept) {
  bool has_comparable = false, has_same = false;
  for (const PluginInfo& own : swept.plugins) {
    if (swept.device.kind != DeviceKind::sim && !lower(own.impl).ends_with(".cu")) continue;
    has_comparable = true;
    for (const PluginInfo& other : scored.plugins) {
      if (other.impl == own.impl && other.hash != own.hash) return true;
      has_same |= other.hash == own.hash;
    }
  }
  return has_comparable && !has_same;
}

// Why a score says nothing of a pass of `code`, whose fullest sweep is `fullest`; or "".
std::string objection(const KernelRun& scored, const Results& code, const IndexedKernel& fullest,
                      bool of_changed) {
  if (has_other_code(scored.results, code)) return "of other code";
  if (!std::ranges::is_permutation(scored.kernel.declarations, fullest.kernel->declarations))
    return "under other declarations";
  // A weak sweep leaves many mutants unchanged, and so does well on the rest.
  const std::vector<Weakness> shared = weaknesses_of(*fullest.results, *fullest.kernel);
  for (const Weakness& weakness : weaknesses_of(scored.results, scored.kernel)) {
    if (of_changed && std::ranges::count(shared, weakness.text, &Weakness::text) == 0)
      return "from a weaker sweep, which " + weakness.text;
  }
  return {};
}

// "" if the score is enough. Of several, that of the sweep which killed the largest share of all
// mutants counts, and on a tie the lower.
std::string shortfall(const std::vector<KernelRun>& sweeps, const Results& code,
                      const IndexedKernel& fullest, bool of_changed, double least) {
  const auto rank = [](const Mutation& one) {
    return std::tuple(proven_score(one, one.mutants), -proven_score(one, one.changed()),
                      one.mutants);
  };
  const Mutation* best = nullptr;
  std::string lack = "has no score from opsweep mutate";
  for (const KernelRun& sweep : sweeps) {
    const auto& mutation = sweep.kernel.mutation;
    if (!mutation) continue;
    if (const std::string why = objection(sweep, code, fullest, of_changed); !why.empty()) {
      lack = "has a score only " + why;
    } else if (best == nullptr || rank(*mutation) > rank(*best)) {
      best = &*mutation;
    }
  }
  if (best == nullptr) return lack;
  const double score = proven_score(*best, of_changed ? best->changed() : best->mutants);
  if (score >= least) return {};
  return "has " + score_text(*best) +
         (best->untried > 0 ? ", in a sample that proves no more than " + percent(score) : "");
}

}  // namespace

void check_mutation_scores(const std::vector<Run>& runs, const KernelIndex& index,
                           const Policy& policy, Waivers& waivers) {
  std::map<std::string, std::vector<KernelRun>> by_title;
  for (const Run& run : runs) {
    for (const KernelResult& kernel : run.results.kernels)
      by_title[kernel.title()].push_back({run.results, kernel});
  }
  for (const bool of_changed : {false, true}) {
    const auto least =
        of_changed ? policy.min_mutation_score_of_changed : policy.min_mutation_score;
    if (!least) continue;
    for (const auto& [device, kernels] : index) {
      for (const auto& [title, one] : kernels) {
        // One that fails can have no score, and is judged by its findings.
        if (!one.checked || !one.findings.empty()) continue;
        // Results may be of several versions of its code, and each needs a score.
        std::string text;
        for (const KernelRun& sweep : by_title[title]) {
          if (text.empty() && device_label(sweep.results.device) == device)
            text = shortfall(by_title[title], sweep.results, one, of_changed, *least);
        }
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
