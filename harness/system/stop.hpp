// Ctrl-C, SIGTERM and SIGHUP, as a request to stop in good order.
#pragma once

#include <exception>

namespace opsweep {

// From now on the first such signal is only noted. Another, a second or more later, ends the
// process at once: `timeout` and Slurm may each deliver one request twice.
void catch_stop_signals();

// "SIGTERM", or null where none has come.
const char* stop_signal();

struct Stopped : std::exception {};

// Throws Stopped from 3 s after the signal. A scheduler soon follows it with SIGKILL, and a hang or
// a long shrink must not keep the results from being written first.
void give_up_if_overdue();

}  // namespace opsweep
