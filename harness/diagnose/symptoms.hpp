// One finding for each distinct fault. All of this reads findings alone and runs nothing, so it
// gives the same whether they come from one run, a resumed one or many shards.
#pragma once

#include <string_view>

#include "reports/results.hpp"

namespace opsweep {

// What a finding's identity.evidence may hold, each from an experiment on its shrunk case.
namespace evidence {
constexpr const char* needs_nonblocking_stream = "needs a non-blocking stream";
constexpr const char* passes_on_zeros = "passes on zeroed outputs";
constexpr const char* wrong_on_ordinary_values = "far wrong on ordinary values too";

// The case shows that fault too: under other poison, or under that tool of compute-sanitizer.
std::string shows(Cause cause, const std::string& site, const std::string& sanitizer);
}  // namespace evidence

// Nothing for an error too large to be put down to rounding.
std::optional<Declaration> ulps_declaration(double worst_ulps);

// Takes in that other cases showed the fault with an error of this size.
void raise_worst_ulps(Finding& finding, double worst_ulps);

// From findings in the order that they were first seen. Each that proves to be another's symptom
// becomes a note on it, and is returned.
std::vector<Finding> fold_symptoms(std::vector<Finding>& findings);

// Undoes that, for a shard's result: its symptoms are findings again, and their notes are gone.
void unfold_symptoms(KernelResult& kernel);

}  // namespace opsweep
