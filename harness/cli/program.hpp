#pragma once

namespace opsweep {

// The whole `opsweep` command, for the executable and for the Python package. It gives the exit
// code. It changes the process's signal handlers and heap settings, so exit after it.
int run_program(int argc, const char* const* argv);

}  // namespace opsweep
