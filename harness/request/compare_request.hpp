#pragma once

#include "harness/request/request.hpp"

namespace opsweep {

// For outputs that were computed elsewhere, which the executor has. The case must be complete.
Request compare_request(std::string name, Case c, Declarations declarations,
                        std::shared_ptr<Executor> outputs);

}  // namespace opsweep
