// Chooses among the simulator's schedules. What a schedule means is in opsweep_sim.h.
#pragma once

#include "core/case.hpp"
#include "core/random.hpp"

namespace opsweep {

// Never 0, and of each kind equally often.
std::uint64_t draw_schedule(Random& random);

// The schedule for rerun `number` of a case, from 1. A simulated run repeats bit for bit, so only
// another schedule can show anything new. It follows from the case, and so repeats too.
//
// A scheduled case is first rerun in order. Whichever run differs from those before it therefore
// differs from schedule 0, and shows that again when it is replayed with a single rerun.
std::uint64_t rerun_schedule(const Case& c, std::int64_t number);

}  // namespace opsweep
