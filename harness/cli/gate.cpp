#include "core/error.hpp"
#include "harness/cli/commands.hpp"

namespace opsweep {

int gate_command(const Arguments& /*arguments*/) { throw BadInput("gate is not built yet"); }

}  // namespace opsweep
