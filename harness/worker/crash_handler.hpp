#pragma once

namespace opsweep::worker {

// Leaves the stack in protocol::stack_fd when the process gets a fatal signal or calls exit.
// The harness sends SIGQUIT to learn where a worker hangs.
void record_stack_on_death();

}  // namespace opsweep::worker
