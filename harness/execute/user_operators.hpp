// Adds the operators that plugins define. Their references are the user's code, so they run in a
// worker: one that runs no kernel, so that neither is blamed for what the other breaks.
#pragma once

#include "core/catalogue.hpp"
#include "harness/execute/worker_process.hpp"
#include "harness/worker/reference_protocol.hpp"

namespace opsweep {

// `label` names the plugin in messages. Throws BadInput. Later, each reference throws NoVerdict if
// it crashes, throws or hangs.
void add_user_operators(const protocol::Operators& texts, WorkerSpec spec, const std::string& label,
                        double timeout, Catalogue& catalogue);

}  // namespace opsweep
