// An operator that a plugin defines, as the rest of opsweep sees it.
#pragma once

#include "core/operator.hpp"
#include "reference/user/number/loop_nest.hpp"

namespace opsweep::reference {

// Has the user's reference evaluated, wherever that may run. `got` may be null.
using Evaluator = std::function<void(const LoopNest&, const Case&, const Array* got,
                                     const Accuracy&, const OutcomeSink&)>;

// The first three are as in OpsweepOperator. Throws BadInput.
std::unique_ptr<const Operator> user_operator(std::string_view signature,
                                              std::string_view parameters,
                                              const std::string& source, Evaluator evaluator);

}  // namespace opsweep::reference
