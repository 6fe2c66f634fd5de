// A case whose inputs a user gave, and no family drew. It is called OP/DTYPE/given/NUMBER, with a
// hash of its inputs for a number. That tells such cases apart and generates nothing, so a seed
// with such a name has no case but the one in `shrunk`.
#pragma once

#include "harness/record/seed_file.hpp"

namespace opsweep {

bool is_given(const CaseName& name);

// As a seed that is not on file. The case must be complete.
Seed given_seed_of(Case c);

// As parse_case_name, but it takes a given case's name too.
CaseName parse_recorded_name(std::string_view text, const Catalogue& catalogue);

// The case before it was shrunk, or all that is left of a given one.
Case original_case(const Seed& seed);

}  // namespace opsweep
