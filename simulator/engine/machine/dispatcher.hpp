// Which blocks of a launch are resident, and whose turn it is.
#pragma once

#include <memory>
#include <vector>

#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {

// Blocks start in the schedule's order. Look-back scans count on hardware starting them in rising
// order, and hand-made grid barriers on a large device. So when the resident blocks only wait, the
// lowest-numbered of the rest join them.
class Dispatcher {
 public:
  explicit Dispatcher(Launch& launch);

  void run();

 private:
  bool has_unstarted();
  void start(size_t position);
  void run_round(bool runs_starved);
  void resolve_stall();

  Launch& launch_;
  Schedule& schedule_;
  uint64_t blocks_;
  uint64_t starved_block_;
  uint64_t listed_ = 0;
  std::vector<uint64_t> unstarted_;  // the next is last
  std::vector<std::unique_ptr<Block>> resident_;
  std::vector<std::unique_ptr<Block>> free_blocks_;
};

}  // namespace opsweep::sim
