// The interpreter executes, and checkers watch it through these events.
#pragma once

#include <span>

#include "simulator/engine/machine/async_events.hpp"
#include "simulator/engine/machine/program.hpp"

namespace opsweep::sim {

class Cluster;
class Launch;
struct Mbarrier;
struct ProductEvent;

// Generic addresses, by lane.
struct LaneAddresses {
  uint64_t first;          // of the first lane that takes part
  const int32_t* offsets;  // from `first`; 0 for a lane that takes no part

  uint64_t operator[](unsigned lane) const { return first + offsets[lane]; }
};

// What some lanes of a warp are about to do in one span of memory.
struct Access {
  const Warp& warp;
  const Instruction& instruction;  // its `memory` gives the kind, the size and the ordering
  LaneMask lanes;
  LaneAddresses addresses;
  const Span* span;
  bool is_dense;                      // all 32 lanes access consecutive addresses
  const Block* peer = nullptr;        // the other block of the cluster whose shared memory it is in
  const std::byte* stored = nullptr;  // what a piece of a bulk copy will write
};

// Serves accesses to sparse memory, once the observers have seen them.
class SparseResolver {
 public:
  virtual ~SparseResolver() = default;

  // Replaces each lane's offset with one into the storage, which has a shadow only for a load of
  // unknown bytes. The storage lasts until the next call.
  virtual Storage locate(const Access& access, int32_t* offsets) = 0;
};

// A barrier that is about to release its threads.
struct BarrierEvent {
  const Block& block;
  unsigned number;
  std::span<const LaneMask> arrived;  // by warp
  std::span<const LaneMask> waiting;
  bool is_block_wide;  // every thread that has not exited waits here
};

// One thread obtained or used a value that differs from its shadow (see memory.hpp).
struct UndefinedEvent {
  enum class Kind : uint8_t {
    read,      // `location` is an address that nothing has written
    shuffled,  // `location` is a source lane that is not in the shuffle
    branch,
    address,
    output,  // stored at `location`
  };

  const Warp& warp;
  const Instruction& instruction;
  unsigned lane;
  Kind kind;
  uint64_t location = 0;
};

// The operands' bits, in one thread.
struct ComparisonEvent {
  uint64_t site;  // a position in Program::comparisons
  uint64_t left;
  uint64_t right;
};

// A bulk reduction has combined one element with what memory held.
struct ReductionEvent {
  const Finding& site;  // with no message
  Type type;
  const std::byte* sum;  // on the host, as `term` is
  const std::byte* term;
  uint64_t before;
};

// An observer reports through the launch's sink, or stops the launch with Warp::fail.
class Observer {
 public:
  virtual ~Observer() = default;

  // False if it wants none of this launch's events.
  virtual bool watches(const Launch& /*launch*/) const { return true; }
  // False if this kernel's loads are of no interest to it. They are most of a launch's events.
  virtual bool watches_loads(const Program& /*program*/) const { return true; }
  // `other` is of the same class, and watched the last part of a launch in this one's place.
  virtual void continue_from(const Observer& /*other*/) {}

  virtual void on_launch_start(const Launch& /*launch*/) {}
  // Not called if a fault stopped the launch.
  virtual void on_launch_end(const Launch& /*launch*/) {}
  virtual void on_case_end(const DeviceMemory& /*memory*/, FindingSink& /*sink*/) {}
  virtual void on_block_start(const Block& /*block*/) {}
  virtual void on_block_end(const Block& /*block*/) {}

  // The access is aligned, and within its span.
  virtual void on_access(const Access& /*access*/) {}
  // A thread has waited for the cp.async that made this access earlier.
  virtual void on_copy_done(const Access& /*access*/) {}
  virtual void on_undefined(const UndefinedEvent& /*event*/) {}

  virtual void on_fence(const Warp& /*warp*/, const Instruction& /*fence*/, LaneMask /*lanes*/) {}
  // `lanes` have met at a shuffle, a vote or a __syncwarp, and are about to continue. That orders
  // their memory accesses only if `sync.memory.ordering` is not weak.
  virtual void on_warp_sync(const Warp& /*warp*/, const Instruction& /*sync*/, LaneMask /*lanes*/) {
  }
  virtual void on_arrival(const Warp& /*warp*/, const Instruction& /*barrier*/,
                          LaneMask /*lanes*/) {}
  // `lanes` ran griddepcontrol.wait, so the launches that this one depends on have now finished.
  virtual void on_dependency_wait(const Warp& /*warp*/, LaneMask /*lanes*/) {}
  // `lanes` ran griddepcontrol.launch_dependents.
  virtual void on_dependents_launch(const Warp& /*warp*/, LaneMask /*lanes*/) {}
  virtual void on_barrier(const BarrierEvent& /*event*/) {}
  virtual void on_comparison(const ComparisonEvent& /*event*/) {}

  // These come only where Warp::is_traced(). The first two come before the work and after it, and
  // the marker's `immediate` is a position in Program::traced.
  virtual void on_statement(const Warp& /*warp*/, const Instruction& /*marker*/, LaneMask /*lanes*/,
                            bool /*is_done*/) {}
  virtual void on_product(const ProductEvent& /*event*/, bool /*is_done*/) {}
  // On the host, and not by a thread. With no `from`, the bytes are filled or freed.
  virtual void on_bytes_copied(const std::byte* /*to*/, const std::byte* /*from*/,
                               size_t /*bytes*/) {}
  virtual void on_reduction(const ReductionEvent& /*event*/) {}

  // These come only in a launch that has_pipelines().
  virtual void on_async_access(const AsyncAccess& /*access*/) {}
  virtual void on_work_wait(const Warp& /*warp*/, Completion /*waited*/) {}
  virtual void on_phase_arrival(const PhaseArrival& /*arrival*/) {}
  virtual void on_phase_end(const Cluster& /*cluster*/, Channel /*channel*/) {}
  // `lanes` have seen the end of the latest phase that has ended.
  virtual void on_phase_wait(const Warp& /*warp*/, LaneMask /*lanes*/, Channel /*channel*/,
                             bool /*acquires*/) {}
  virtual void on_mbarrier_init(const Warp& /*warp*/, unsigned /*lane*/,
                                const Mbarrier& /*barrier*/) {}
  virtual void on_mbarrier_use(const Warp& /*warp*/, const Instruction& /*instruction*/,
                               unsigned /*lane*/, const Mbarrier& /*barrier*/) {}
  virtual void on_proxy_fence(const Warp& /*warp*/, LaneMask /*lanes*/, ProxyFence /*fence*/) {}
  virtual void on_map_action(const Warp& /*warp*/, const Instruction& /*instruction*/,
                             unsigned /*lane*/, MapAction /*action*/, uint64_t /*address*/) {}
  virtual void on_wgmma(const Warp& /*warp*/) {}
  // Every warp of the warpgroup has issued this many.
  virtual void on_wgmma_wait(const Warp& /*warp*/, uint32_t /*count*/) {}
  virtual void on_register_hazard(const RegisterHazard& /*hazard*/) {}
};

}  // namespace opsweep::sim
