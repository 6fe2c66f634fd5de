// Puts a failure into the words and numbers of a finding.
#pragma once

#include "harness/shrink/shrink.hpp"
#include "reports/results.hpp"

namespace opsweep {

// Fills in what the case and its fault show by themselves.
void describe(const Failure& failure, const Accuracy& accuracy, Finding& finding);

struct CaseOutputs {
  const Case& c;
  const Arrays& outputs;
};

// The declaration under which these outputs would be free of the fault, and those of the case
// before it was shrunk too, if any.
std::optional<Declaration> accepting_accuracy(const Failure& failure, const Arrays& outputs,
                                              const Accuracy& accuracy,
                                              const std::optional<CaseOutputs>& original = {});

}  // namespace opsweep
