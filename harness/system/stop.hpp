// Ctrl-C, SIGTERM and SIGHUP, as a request to stop in good order.
#pragma once

namespace opsweep {

// From now on the first such signal is only noted. Another, a second or more later, ends the
// process at once: `timeout` and Slurm may each deliver one request twice.
void catch_stop_signals();

// "SIGTERM", or null where none has come.
const char* stop_signal();

}  // namespace opsweep
