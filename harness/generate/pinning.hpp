// Pins shapes in a name, to reach sizes that no seed draws. These throw BadInput where the result
// breaks one of the operator's rules.
#pragma once

#include "core/case_name.hpp"
#include "core/declarations.hpp"

namespace opsweep {

// The family in which the most results are judged. It is `dense`, unless that often overflows or
// leaves the operator's domain.
std::string plainest_family(const Operator& op, DTypes dtype);

// A seed whose kind of shape is this one.
std::uint64_t seed_of_kind(std::int64_t kind, Random& random);

// The name's spec, or that of the name without its attributes if they need other sizes.
CaseSpec drawn_spec(CaseName name);

// A space whose extents were changed, with all that follows from them worked out afresh.
IterationSpace conformed(const Operator& op, const IterationSpace& space);

// Pins enough of the inputs to give the case these extents. No input may be broadcast.
void pin_space(CaseName& name, const IterationSpace& space);

// Makes the outermost axis longer than 65,535 if `tall`, and else the next. False if the operator
// has no such axis.
bool pin_long_axis(CaseName& name, bool tall, Random& random);

// Gives the axes that the rules speak of sizes that meet all of them.
void obey(CaseName& name, const std::vector<AxisRule>& rules, Random& random);

// As obey(), but each such axis gets the allowed size that is nearest above its own.
IterationSpace nearest_allowed(const Operator& op, IterationSpace space,
                               const std::vector<AxisRule>& rules);

// A rule that two of the case's axes, chosen at random, have one size.
std::optional<AxisRule> guess_equal_axes(const CaseName& name, Random& random);

// Multiplies the size along the iteration space's batch axis.
void multiply_batch(CaseName& name, std::int64_t factor);

}  // namespace opsweep
