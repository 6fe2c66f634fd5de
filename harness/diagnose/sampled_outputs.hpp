// The outputs of a case that ran on chosen blocks, of which only some elements were computed.
#pragma once

#include "harness/execute/executor.hpp"
#include "harness/judge/judge.hpp"

namespace opsweep {

// Judges the computed elements, and leaves the rest out of every count.
//
// A fault is diagnosed by dozens of reruns. Most give the same bits, and the reference is the
// slowest part of each, so this remembers its judgements. The accuracy must stay the same.
class SampleJudge {
 public:
  Judgement operator()(const Case& c, const Execution& run, const Accuracy& accuracy,
                       const PoisonEvidence& poison);

 private:
  std::map<std::size_t, Judgement> known_;  // by a hash of all that they depend on
};

// Adds to a fault with a mismatch where its element is on the device, and which line stored it.
void locate_in_sample(const Case& c, const OutputSample& sample, Fault& fault);

// Throws NoVerdict unless the sample reaches the far end of the tensors.
void require_last_repeat(const Case& c, const OutputSample& sample);

}  // namespace opsweep
