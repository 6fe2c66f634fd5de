// A thread block: its warps, its shared memory and its barriers.
#pragma once

#include <array>
#include <vector>

#include "simulator/engine/machine/async_work.hpp"
#include "simulator/engine/machine/launch.hpp"
#include "simulator/engine/machine/mbarrier.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

inline constexpr unsigned max_warps = max_block_threads / warp_size;
inline constexpr unsigned barrier_count = 16;

// Holds all of a resident block's state, and is used again for the next block once one finishes.
class Block {
 public:
  Block(Launch& launch, Cluster& cluster, unsigned rank, unsigned resident_id);

  // `warps` has a bit for each warp that is to run. The others count as having exited.
  void start(uint64_t number, uint32_t warps = UINT32_MAX);
  // Gives each warp a turn. False if none could run.
  bool run_round();
  // Lets every suspended lane look again at what it waits for.
  void wake();
  bool finished() const { return live_warps_ == 0; }
  // Where a thread of it last exited.
  const SourceLine& exit_source() const { return *exit_source_; }
  void note_exit(const SourceLine& source) { exit_source_ = &source; }

  Launch& launch() const { return launch_; }
  Cluster& cluster() const { return cluster_; }
  unsigned rank() const { return rank_; }
  // Its position in the grid.
  uint64_t number() const { return number_; }
  const Dim3& index() const { return index_; }
  // A small number that no other resident block has.
  unsigned resident_id() const { return resident_id_; }
  std::span<const Warp> warps() const { return {warps_.data(), warp_count_}; }
  std::byte* shared_memory() { return shared_.data(); }
  const std::byte* shared_memory() const { return shared_.data(); }
  size_t shared_bytes() const { return shared_.size() / 2; }
  std::byte* shared_shadow() { return shared_.data() + shared_bytes(); }
  // What setmaxnreg has freed, in registers for each thread of one warp.
  struct SpareRegisters {
    unsigned count = 0;
    SourceLine released_at{};
  };
  SpareRegisters& register_pool() { return register_pool_; }
  WarpPipelines& pipelines(unsigned warp) { return pipelines_[warp]; }
  // By offset in shared memory.
  std::map<uint32_t, Mbarrier>& mbarriers() { return mbarriers_; }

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
  Cluster& cluster_;
  unsigned rank_;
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
  std::vector<WarpPipelines> pipelines_;  // empty unless the launch has pipelines
  std::map<uint32_t, Mbarrier> mbarriers_;
  SpareRegisters register_pool_;
  const SourceLine* exit_source_ = nullptr;
};

// The block whose shared memory an access is in, if it is in any.
inline const Block& owner_of(const Access& access) {
  return access.peer != nullptr ? *access.peer : access.warp.block();
}

}  // namespace opsweep::sim
