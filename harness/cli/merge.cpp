#include "core/error.hpp"
#include "harness/cli/commands.hpp"

namespace opsweep {

int merge_command(const Arguments& /*arguments*/) { throw BadInput("merge is not built yet"); }

}  // namespace opsweep
