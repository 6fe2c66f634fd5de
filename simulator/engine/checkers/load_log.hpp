// Loads cannot race with each other. So while nothing stores to a span, its loads are only listed,
// which is many times cheaper than entering each lane in the span's history.
#pragma once

#include <cstring>
#include <vector>

#include "simulator/engine/checkers/access_history.hpp"
#include "simulator/engine/machine/observer.hpp"

namespace opsweep::sim {

class LoadLog {
 public:
  struct Load {
    Load(const Access& access, AccessRecord made, uint64_t synced)
        : record(made),
          block_synced(synced),
          first(access.addresses.first),
          lanes(access.lanes),
          is_dense(access.is_dense) {}

    AccessRecord record;    // of lane 0
    uint64_t block_synced;  // the time of its block's last barrier
    uint64_t first;
    LaneMask lanes;
    bool is_dense;
  };

  void add(const Access& access, AccessRecord record, uint64_t block_synced) {
    loads_.emplace_back(access, record, block_synced);
    if (access.is_dense) return;
    if (scattered_ == offsets_.size()) offsets_.resize(2 * scattered_ + 1);
    std::memcpy(&offsets_[scattered_++], access.addresses.offsets, sizeof(Offsets));
  }

  bool empty() const { return loads_.empty(); }
  size_t bytes() const { return loads_.size() * sizeof(Load) + scattered_ * sizeof(Offsets); }
  void clear() {
    loads_.clear();
    scattered_ = 0;
  }

  // Calls visit(load, addresses) for each in order, and clears the log.
  template <class BytesOf, class Visit>
  void drain(const BytesOf& bytes_of, const Visit& visit) {
    const Offsets* next = offsets_.data();
    Offsets dense;
    for (const Load& load : loads_) {
      const unsigned bytes = bytes_of(load.record);
      for (unsigned lane = 0; load.is_dense && lane < warp_size; ++lane) dense[lane] = lane * bytes;
      visit(load, LaneAddresses{load.first, (load.is_dense ? dense : *next++).data()});
    }
    clear();
  }

 private:
  using Offsets = std::array<int32_t, warp_size>;

  std::vector<Load> loads_;
  std::vector<Offsets> offsets_;  // of the loads that are not dense
  size_t scattered_ = 0;
};

}  // namespace opsweep::sim
