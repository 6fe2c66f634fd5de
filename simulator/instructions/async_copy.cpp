#include "simulator/instructions/instructions.hpp"

namespace opsweep::sim {

Rules async_copy_rules() { return {}; }

}  // namespace opsweep::sim
