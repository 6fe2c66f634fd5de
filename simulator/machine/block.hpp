// A thread block: its warps, its shared memory and its barriers.
#pragma once

#include <array>
#include <vector>

#include "simulator/machine/launch.hpp"
#include "simulator/machine/warp.hpp"

namespace opsweep::sim {

// Holds all of a resident block's state, and is used again for the next block once one finishes.
class Block {
 public:
  explicit Block(Launch& launch);

  void start(const Dim3& index);
  // Gives each warp a turn. Throws a Fault where none can use it.
  void run_round();
  bool finished() const { return live_warps_ == 0; }

  Launch& launch() const { return launch_; }
  const Dim3& index() const { return index_; }
  std::byte* shared_memory() { return shared_.data(); }
  uint64_t steps() const { return steps_; }

  // False once the step budget is spent.
  bool spend(uint64_t steps) { return (steps_ += steps) <= step_budget_; }
  void arrive(const Warp& warp, const Instruction& barrier, LaneMask lanes);

 private:
  static constexpr unsigned max_warps = max_block_threads / warp_size;
  static constexpr unsigned barrier_count = 16;

  struct Barrier {
    std::array<LaneMask, max_warps> arrived;
    std::array<LaneMask, max_warps> waiting;
    uint32_t threads;  // that it waits for; 0 for all that have not exited
    uint32_t votes;
    uint32_t voters;
  };

  bool is_complete(const Barrier& barrier) const;
  void release_barriers();

  Launch& launch_;
  unsigned warp_count_;
  unsigned live_warps_ = 0;
  Dim3 index_{};
  uint64_t steps_ = 0;
  uint64_t step_budget_;
  uint32_t barriers_in_use_ = 0;  // a bit for each; the others hold nothing valid
  std::vector<std::byte> shared_;
  std::array<Barrier, barrier_count> barriers_;
  std::array<Warp, max_warps> warps_;
};

}  // namespace opsweep::sim
