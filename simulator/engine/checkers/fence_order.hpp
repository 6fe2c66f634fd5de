// Happens-before through fences and signals. A signal is an atomic or volatile write.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "simulator/engine/checkers/block_order.hpp"

namespace opsweep::sim {

// This models what hardware guarantees, which is more than PTX's memory model does, because CUDA's
// own samples rely on it. A release publishes every access ordered before it, and any later signal
// from that block carries those. A thread that reads the signal needs to acquire in two cases only:
// where it takes a lock, and where its block's L1 cache may hold a line from before the signal.
//
// Vector clocks would take memory quadratic in the grid. So the signals of one launch form a graph,
// which is searched only when two accesses conflict.
class FenceOrder {
 public:
  void start_block(const Block& block);
  void release(const Warp& warp, LaneMask lanes, Scope scope, BlockOrder& order);
  void acquire(const Warp& warp, Scope scope);
  void pass_barrier(const Block& block);

  // `location` is the address, made unique across blocks in the case of shared memory.
  void send(const Warp& warp, uint64_t location);
  void receive(const Warp& warp, uint64_t location, bool takes_lock);
  void load_through_cache(const Access& access);

  enum class Order : uint8_t {
    none,
    ordered,
    unacquired_lock,  // it would be ordered, had the warp acquired after taking a lock
    stale_line,       // it is ordered, but `cached_address` may be read from before it
  };
  // How `earlier` stands to what `warp` does now.
  Order order_of(const Timestamp& earlier, bool is_read, const Warp& warp,
                 std::optional<uint64_t> cached_address);

 private:
  using Id = uint32_t;
  static constexpr Id none = UINT32_MAX;
  static constexpr uint64_t cache_line_bytes = 128;

  struct Fence {
    uint64_t time;
    uint64_t block_known;  // it publishes the block's (or warp's) accesses before this time
    uint64_t warp_known;
    uint64_t warp_reads_known;
    LaneMask lanes;
    uint8_t warp;
    bool is_device_scope;
  };
  // What a block had published and received, when it signalled.
  struct Snapshot {
    uint64_t block;
    size_t fences;
    Id previous;
    std::vector<Id> received;  // since `previous`
  };
  // Ids rise with time. The signals at one location form a chain, named by the first of them.
  struct Signal {
    Id chain;
    Id previous;
    Id snapshot;
    uint64_t visited = 0;
  };
  struct History {
    std::vector<Fence> fences;
    std::vector<Id> signals;
  };
  // The latest signal that was received, by chain.
  using ReceivedSignals = std::unordered_map<Id, Id>;
  struct Held {
    ReceivedSignals from_block;
    ReceivedSignals from_grid;
  };
  static constexpr unsigned whole_block = max_warps;
  struct Resident {
    ReceivedSignals shared;
    std::vector<ReceivedSignals> warps;
    std::vector<Id> fresh;
    Id snapshot = none;
    bool changed = false;  // since the snapshot
    // Signals that came with a lock, and are received only at an acquire: by warp, or under
    // `whole_block` once a barrier has passed them on.
    std::map<unsigned, Held> held;
    Id held_end = 0;

    // One past the newest signal received: by now, by the last acquire, and by a line's first load.
    Id received_end = 0;
    Id acquired_end = 0;
    std::unordered_map<uint64_t, Id> cached_lines;
  };

  static size_t publishing_fence(const History& history, const Timestamp& timestamp, bool is_read,
                                 bool to_device);
  void accept(Resident& resident, ReceivedSignals& received, Id signal);
  bool has_received(const Warp& warp, Id signal) const;
  bool search(const Warp& warp, uint64_t block, size_t fence, Id first);

  std::unordered_map<uint64_t, History> histories_;  // of each block that has fenced
  std::unordered_map<uint64_t, Id> latest_;          // by location
  std::vector<Signal> signals_;
  std::vector<Snapshot> snapshots_;
  std::vector<uint64_t> snapshots_visited_;
  std::vector<Resident> residents_;  // by resident id
  uint64_t searches_ = 0;
};

}  // namespace opsweep::sim
