// The observers that watch every launch.
#pragma once

#include <memory>
#include <string>

#include "simulator/machine/observer.hpp"

namespace opsweep::sim {

// Stops an access that no span holds, or that is made through the wrong state space.
std::unique_ptr<Observer> make_bounds_checker();

// Stops an access whose address is no multiple of its size.
std::unique_ptr<Observer> make_alignment_checker();

// Reports the first store to an input, and lets it happen. Make one for each case.
std::unique_ptr<Observer> make_input_checker();

// "wrote 4 bytes at element 259 of output y, which has 259"
std::string describe_access(const Access& access, unsigned lane);

}  // namespace opsweep::sim
