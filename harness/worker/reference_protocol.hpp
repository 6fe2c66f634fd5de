// What the harness and a worker say about a plugin's own operators.
#pragma once

#include "harness/worker/protocol.hpp"
#include "reference/user/number/loop_nest.hpp"

namespace opsweep::protocol {

struct OperatorText {
  std::string signature, source, parameters;
  void fields(auto& io) { io(signature, source, parameters); }
};

// Both the question and its answer.
struct Operators {
  static constexpr std::uint32_t tag = 20;
  std::vector<OperatorText> all;
  void fields(auto& io) { io(all); }
};

// Answered by any number of Outcomes, then by Done, whose `thrown` is what the reference did wrong.
// Meanwhile the worker may say AskDepth, and is answered by Done.
struct AskReference {
  static constexpr std::uint32_t tag = 21;
  std::uint32_t op = 0;
  reference::LoopNest nest;
  std::vector<std::uint64_t> offsets;  // in the upload: of each input, then of any result to follow
  std::uint64_t bytes = 0;
  double ulps = 0;
  int accumulator = -1, multiplier = -1, either_step = 0, flushes = 0, has_depth = 0;
  int fast_math = 0, rounded_logsumexp = 0, sums = 0;
  void fields(auto& io) {
    io(op, nest, offsets, bytes, ulps, accumulator, multiplier, either_step, flushes, has_depth,
       fast_math, rounded_logsumexp, sums);
  }
};

// So many reference::Outcome are in the download. The harness answers with Done once it has them.
struct Outcomes {
  static constexpr std::uint32_t tag = 22;
  std::uint64_t count = 0;
  void fields(auto& io) { io(count); }
};

}  // namespace opsweep::protocol
