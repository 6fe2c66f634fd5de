// Pins shapes in a name, to reach sizes that no seed draws. These throw BadInput where the result
// breaks one of the operator's rules.
#pragma once

#include "core/case_name.hpp"
#include "core/declarations.hpp"

namespace opsweep {

// A seed whose kind of shape is this one.
std::uint64_t seed_of_kind(std::int64_t kind, Random& random);

// Gives case `index` of a sweep a size too costly for every case, if it is one of the few that get
// one.
bool pin_rare_shape(CaseName& name, std::int64_t index, Random& random);

// Gives the axes that the rules speak of sizes that meet all of them.
void obey(CaseName& name, const std::vector<AxisRule>& rules, Random& random);

// A rule that two of the case's axes, chosen at random, have one size.
std::optional<AxisRule> guess_equal_axes(const CaseName& name, Random& random);

// Multiplies the size along the iteration space's batch axis.
void multiply_batch(CaseName& name, std::int64_t factor);

}  // namespace opsweep
