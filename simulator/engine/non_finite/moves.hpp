// Which bytes of its sources make each byte of the result, in a statement that works on bits.
#pragma once

#include <array>

#include "simulator/engine/machine/program.hpp"
#include "simulator/engine/non_finite/origins.hpp"

namespace opsweep::sim {

// One thread's register, with a tag for each byte.
using Tags = std::array<Tag, 8>;
struct TaggedBits {
  uint64_t bits = 0;
  Tags tags{};
};

// Of the result at `position`, which now holds `bits`.
Tags moved_tags(const TracedStatement& statement, std::span<const TaggedBits> sources,
                size_t position, uint64_t bits, const Origins& origins);

}  // namespace opsweep::sim
