#include "core/error.hpp"
#include "harness/cli/commands.hpp"

namespace opsweep {

int doctor_command(const Arguments& /*arguments*/) { throw BadInput("doctor is not built yet"); }

}  // namespace opsweep
