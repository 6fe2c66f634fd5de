#pragma once

#include <stdexcept>

namespace opsweep::sim {

// PTX that is malformed, or that asks for something the simulator lacks. The message names it.
class Unsimulated : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace opsweep::sim
