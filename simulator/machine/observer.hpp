// The interpreter executes, and checkers watch it through these events.
#pragma once

#include <span>

#include "simulator/machine/program.hpp"

namespace opsweep::sim {

class Block;

// What some lanes of a warp are about to do in one span of memory.
struct Access {
  const Warp& warp;
  const Instruction& instruction;  // its `memory` gives the kind, the size and the ordering
  LaneMask lanes;
  std::span<const uint64_t, warp_size> addresses;  // generic, by lane
  uint64_t address_bits;                           // the addresses of `lanes`, or-ed together
  const Span* span;  // null where none holds the access; there is then one lane
};

// An observer reports through the launch's sink, or stops the launch with Warp::fail.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void on_block_start(const Block& /*block*/) {}
  virtual void on_access(const Access& /*access*/) {}
  virtual void on_fence(const Warp& /*warp*/, const Instruction& /*fence*/, LaneMask /*lanes*/) {}
  // `lanes` have met at a shuffle, a vote or a __syncwarp, and are about to go on.
  virtual void on_warp_sync(const Warp& /*warp*/, const Instruction& /*sync*/, LaneMask /*lanes*/) {
  }
  // A barrier is about to release the lanes that `arrived` gives for each warp.
  virtual void on_barrier(const Block& /*block*/, std::span<const LaneMask> /*arrived*/) {}
};

}  // namespace opsweep::sim
