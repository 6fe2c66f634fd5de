#include "core/error.hpp"
#include "harness/cli/commands.hpp"

namespace opsweep {

int report_command(const Arguments& /*arguments*/) { throw BadInput("report is not built yet"); }

}  // namespace opsweep
