// The cases of a sweep that passed, and the mutants of the code that they launched.
#pragma once

#include "harness/mutate/passed_case.hpp"
#include "harness/sweep/assignment.hpp"

namespace opsweep {

struct ListedMutant {
  protocol::Mutant mutant;
  std::vector<std::size_t> reaching = {};   // the positions of the cases that run what it changes
  std::vector<std::size_t> launching = {};  // and of those that launch its kernel
};

struct Baseline {
  std::vector<PassedCase> cases;      // the cheapest first
  std::vector<ListedMutant> mutants;  // by id, which is as good as a random order
};

// Runs the original once more on these cases and on the assignment's seeds. Throws NoVerdict.
// `own_code` is known to be the kernel's, so its mutants count whether or not a case launches them.
Baseline run_baseline(const std::vector<CaseName>& names, const Assignment& assignment,
                      std::span<const protocol::KernelCode> own_code, Checker& checker, int reruns);

}  // namespace opsweep
