#include "reports/mutation.hpp"

#include <fmt/core.h>

#include "core/containers.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

std::string counts_text(std::int64_t killed, std::int64_t changed, std::int64_t mutants) {
  const auto share_of = [&](std::int64_t all) {
    return percent(static_cast<double>(killed) / static_cast<double>(all));
  };
  if (mutants == 0) return "no mutant was tried";
  const std::string of_all = fmt::format("{} of {} killed ({})", grouped(killed),
                                         counted(mutants, "mutant"), share_of(mutants));
  if (changed == 0) return of_all + ", and none changes any bit";
  return fmt::format("{}, and {} of the {} that change any bit ({})", of_all, grouped(killed),
                     grouped(changed), share_of(changed));
}

}  // namespace

std::string score_text(const Mutation& mutation) {
  return counts_text(mutation.killed, mutation.changed(), mutation.mutants);
}

std::vector<std::string> score_notes(const Mutation& mutation) {
  std::vector<std::string> notes;
  if (!mutation.unchanged.empty())
    notes.emplace_back(
        "an unchanged mutant gave the original's bits in these cases, and may not in others");
  if (mutation.untried > 0)
    notes.emplace_back(fmt::format("the budget left {} untried, so the score is of a random sample",
                                   counted(mutation.untried, "mutant")));
  if (mutation.unsimulated > 0)
    notes.emplace_back(fmt::format("the score leaves out {} that the simulator could not run",
                                   counted(mutation.unsimulated, "mutant")));
  return notes;
}

std::string survivor_text(const Survivor& survivor, Spelling spelling) {
  std::vector<std::string> parts;
  if (survivor.never_ran) parts.emplace_back("no case ran this instruction");
  if (const auto& effect = survivor.effect) {
    parts.push_back(fmt::format("it changes {}, and uses at worst {:.0f}% of the bound",
                                counted(effect->cases, "case"), 100 * effect->max_bound_fraction));
    parts.push_back(fmt::format("{} is {} and was {} in {}", effect->got.name, effect->got.decimal,
                                effect->original.decimal, effect->case_name));
  }
  const auto names = map_to_vector(survivor.allowed_by,
                                   [&](const Declaration& one) { return one.spelled(spelling); });
  if (!names.empty()) parts.push_back("it is killed without " + join(names, ", or without "));
  return join(parts, "; ");
}

std::vector<Detail> details_of(const Mutation& mutation, Spelling spelling) {
  std::vector<Detail> details;
  const auto add = [&](const char* label, const Survivor& survivor) {
    details.push_back({label, survivor.source + ": " + survivor.change});
    if (const std::string text = survivor_text(survivor, spelling); !text.empty())
      details.push_back({"", "  " + text, Detail::Kind::prose});
  };
  for (const Survivor& survivor : mutation.survivors) add("survived", survivor);
  std::int64_t never_ran = 0;
  for (const Survivor& survivor : mutation.unchanged) {
    if (survivor.never_ran && survivor.allowed_by.empty()) {
      ++never_ran;
    } else {
      add("unchanged", survivor);
    }
  }
  if (never_ran > 0)
    details.push_back({"unchanged", counted(never_ran, "mutant") + " in code that no case ran"});
  for (std::string& note : score_notes(mutation))
    details.push_back({"note", std::move(note), Detail::Kind::prose});
  return details;
}

std::string total_score_text(const Results& results) {
  std::int64_t killed = 0, changed = 0, mutants = 0;
  int kernels = 0;
  for (const KernelResult& kernel : results.kernels) {
    if (!kernel.mutation) continue;
    ++kernels;
    killed += kernel.mutation->killed;
    changed += kernel.mutation->changed();
    mutants += kernel.mutation->mutants;
  }
  return kernels > 1 ? fmt::format("in all: {}\n", counts_text(killed, changed, mutants)) : "";
}

}  // namespace opsweep
