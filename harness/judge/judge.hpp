// Holds a kernel's outputs to the operator's reference.
#pragma once

#include "core/error_summary.hpp"
#include "core/fault.hpp"
#include "core/operator.hpp"

namespace opsweep {

// What the outputs held before the kernel ran. One match may be chance, so an element counts as
// unwritten only if a second run left its different poison there too or, with 32 bits or more, gave
// anything but the first.
struct PoisonEvidence {
  std::vector<Bits> first;  // for each output; 0 where it was not poisoned
  const Arrays* second_outputs = nullptr;
  std::vector<Bits> second = {};
};

struct Judgement {
  Faults faults;  // one for each cause
  ErrorSummary errors;
  bool needed_measuring = false;  // a result was outside the bound of SumModel::ideal
  bool saw_poison = false;        // a second run is needed to tell
};

Judgement judge(const Case& c, const Arrays& outputs, const Accuracy& accuracy,
                const PoisonEvidence& poison = {}, CodePath path = CodePath::fast);

// The correctly rounded results. One that is not judged is NaN, or 0 in an integer.
Array expected_output(const Case& c, int output);

}  // namespace opsweep
