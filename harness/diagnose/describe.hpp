// Puts a failure into the words and numbers of a finding.
#pragma once

#include "harness/shrink/shrink.hpp"
#include "reports/results.hpp"

namespace opsweep {

// Fills in what the case and its fault show by themselves.
void describe(const Failure& failure, const Accuracy& accuracy, Finding& finding);

}  // namespace opsweep
