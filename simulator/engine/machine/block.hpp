// A thread block: its warps, its shared memory and its barriers.
#pragma once

#include <array>
#include <vector>

#include "simulator/engine/machine/launch.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

inline constexpr unsigned max_warps = max_block_threads / warp_size;
inline constexpr unsigned barrier_count = 16;

// Holds all of a resident block's state, and is used again for the next block once one finishes.
class Block {
 public:
  Block(Launch& launch, unsigned resident_id);

  // `warps` has a bit for each warp that is to run. The others count as having exited.
  void start(uint64_t number, uint32_t warps = UINT32_MAX);
  // Gives each warp a turn. Throws a Fault if none can run, which is a deadlock.
  void run_round();
  bool finished() const { return live_warps_ == 0; }

  Launch& launch() const { return launch_; }
  // Its position in the grid.
  uint64_t number() const { return number_; }
  const Dim3& index() const { return index_; }
  // A small number that no other resident block has.
  unsigned resident_id() const { return resident_id_; }
  std::span<const Warp> warps() const { return {warps_.data(), warp_count_}; }
  std::byte* shared_memory() { return shared_.data(); }
  size_t shared_bytes() const { return shared_.size() / 2; }
  std::byte* shared_shadow() { return shared_.data() + shared_bytes(); }
  uint64_t steps() const { return steps_; }

  // False once the step budget is spent.
  bool count_steps(uint64_t steps) {
    steps_ += steps;
    return launch_.count_steps(steps);
  }
  void arrive(const Warp& warp, const Instruction& barrier, LaneMask lanes);

 private:
  struct Barrier {
    std::array<LaneMask, max_warps> arrived;
    std::array<LaneMask, max_warps> waiting;
    uint32_t threads;  // how many it waits for; 0 for all that have not exited
    Warp::BarrierVotes votes;
  };

  // Returns whether the warp was able to run.
  bool give_turn(Warp& warp);
  bool is_complete(const Barrier& barrier) const;
  void release_barriers();

  Launch& launch_;
  unsigned resident_id_;
  unsigned warp_count_;
  unsigned live_warps_ = 0;
  unsigned starved_warp_ = 0;
  uint64_t number_ = 0;
  Dim3 index_{};
  uint64_t rounds_ = 0;
  uint64_t steps_ = 0;

  uint32_t barriers_in_use_ = 0;   // one bit for each; the state of unused barriers is stale
  std::vector<std::byte> shared_;  // shared memory, followed by its shadow
  std::array<Barrier, barrier_count> barriers_;
  std::array<Warp, max_warps> warps_;
};

}  // namespace opsweep::sim
