// Chooses further cases from what a launcher and its kernels compare, to reach the code that only a
// special size or attribute does.
//
// It runs a small case, and changes each size in turn to see how the operands of each comparison
// follow it. It then solves for the outcomes that no case has had, and goes on from each case that
// comes to new comparisons. The cases follow from the sweep's seed and the kernel alone.
#pragma once

#include "harness/generate/guided_comparison.hpp"
#include "harness/generate/guided_space.hpp"

namespace opsweep::guided {

struct Feedback {
  std::vector<Comparison> comparisons;
  bool reached_new_lines = false;  // that no earlier case of this search did
};

// Runs and judges a case. It gives nothing to end the search.
using RunCase = std::function<std::optional<Feedback>(PlacedCase)>;

// The most cases of a search in a sweep that plans so many; 0 if that is too few for one. As many
// more may revisit the paths that it finds.
std::int64_t most_cases(std::int64_t planned);

// The built-in kernels are swept by the hundred, and so get little beyond the search's small cases.
enum class Effort { built_in, full };

// Gives notes on the sizes that it solved for and could not afford. Throws what the planner and the
// two functions throw.
Messages search(const Planner& planner, const Limits& limits, std::int64_t planned, Effort effort,
                const Planner::Predicate& accepts, const RunCase& run);

}  // namespace opsweep::guided
