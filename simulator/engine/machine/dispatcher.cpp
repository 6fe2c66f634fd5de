#include "simulator/engine/machine/dispatcher.hpp"

#include <algorithm>

namespace opsweep::sim {
namespace {

// The schedule arranges this many blocks at a time, so memory does not grow with the grid.
constexpr uint64_t blocks_arranged = 4096;
constexpr size_t most_resident = 1024;
constexpr uint64_t polls_of_a_stalled_warp = 32;

}  // namespace

Dispatcher::Dispatcher(Launch& launch)
    : launch_(launch),
      schedule_(launch.environment().schedule),
      blocks_(launch.shape().blocks()),
      victim_(schedule_.victim(blocks_)) {}

void Dispatcher::run() {
  const uint64_t wanted = launch_.shape().cooperative ? blocks_ : schedule_.resident_blocks();
  for (uint64_t round = 0;; ++round) {
    while (resident_.size() < wanted && has_unstarted()) start(unstarted_.size() - 1);
    if (resident_.empty()) return;
    run_round(resident_.size() == 1 || round % starving_rounds == 0);
    const uint64_t warps = resident_.size() * launch_.shape().block_warps();
    if (launch_.idle_polls() > polls_of_a_stalled_warp * warps) relieve_stall();
  }
}

bool Dispatcher::has_unstarted() {
  if (unstarted_.empty()) {
    while (listed_ < blocks_ && unstarted_.size() < blocks_arranged)
      unstarted_.push_back(listed_++);
    schedule_.arrange(std::span(unstarted_));
    std::reverse(unstarted_.begin(), unstarted_.end());
  }
  return !unstarted_.empty();
}

void Dispatcher::start(size_t position) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Block>(launch_, resident_.size()));
  resident_.push_back(std::move(spare_.back()));
  spare_.pop_back();
  resident_.back()->start(unstarted_[position]);
  unstarted_.erase(unstarted_.begin() + position);
}

void Dispatcher::run_round(bool feeds_victim) {
  schedule_.arrange(std::span(resident_));
  for (std::unique_ptr<Block>& block : resident_) {
    // The victim gets going first, so that it may starve while it holds something.
    if (block->number() == victim_ && block->steps() != 0 && !feeds_victim) continue;
    block->run_round();
    if (!block->finished()) continue;
    launch_.note_finished_block();
    spare_.push_back(std::move(block));
  }
  std::erase(resident_, nullptr);
}

void Dispatcher::relieve_stall() {
  launch_.note_progress();
  const size_t wanted = std::min(resident_.size() + resident_.size() / 2 + 1, most_resident);
  while (resident_.size() < wanted && has_unstarted())
    start(std::min_element(unstarted_.begin(), unstarted_.end()) - unstarted_.begin());
  run_round(true);
}

}  // namespace opsweep::sim
