#include "simulator/machine/block.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace opsweep::sim {

Block::Block(Launch& launch)
    : launch_(launch),
      warp_count_(round_up(launch.shape().block_threads(), warp_size) / warp_size),
      step_budget_(launch.environment().step_budget) {
  const uint64_t dynamic_bytes = launch.shape().dynamic_shared_bytes;
  if (launch.program().static_shared_bytes + dynamic_bytes != 0) {
    shared_.resize(launch.program().dynamic_shared_offset + dynamic_bytes);
  }
}

void Block::start(const Dim3& index) {
  index_ = index;
  steps_ = 0;
  barriers_in_use_ = 0;
  live_warps_ = warp_count_;
  std::fill(shared_.begin(), shared_.end(), std::byte{poison_byte});
  const uint64_t threads = launch_.shape().block_threads();
  for (unsigned i = 0; i < warp_count_; ++i) {
    const uint64_t lanes = std::min<uint64_t>(threads - i * warp_size, warp_size);
    warps_[i].start(*this, i, all_lanes >> (warp_size - lanes));
  }
  for (Observer* observer : launch_.environment().observers) observer->on_block_start(*this);
}

void Block::run_round() {
  bool progressed = false;
  for (Warp& warp : std::span(warps_.data(), warp_count_)) {
    if (!warp.runnable()) continue;
    progressed = true;
    warp.run_turn();
    if (warp.live_lanes() == 0) --live_warps_;
    if (barriers_in_use_ != 0) release_barriers();
  }
  if (progressed) return;
  std::find_if(warps_.begin(), warps_.end(), [](const Warp& warp) {
    return warp.live_lanes() != 0;
  })->fail_deadlocked();
}

void Block::arrive(const Warp& warp, const Instruction& barrier, LaneMask lanes) {
  const unsigned lane = first_lane(lanes);
  const uint32_t number = warp.row<uint32_t>(barrier.slots[barrier_number])[lane];
  const uint32_t threads = warp.row<uint32_t>(barrier.slots[barrier_threads])[lane];
  if (number >= barrier_count || threads % warp_size != 0) {
    warp.fail(
        barrier, lane, Stop::illegal_instruction,
        fmt::format("used barrier {} for {} threads; barriers are 0 to 15 and count whole warps",
                    number, threads));
  }
  Barrier& state = barriers_[number];
  if ((barriers_in_use_ >> number & 1) == 0) state = {};
  barriers_in_use_ |= 1U << number;
  state.threads = threads;
  state.arrived[warp.index()] |= lanes;
  if (barrier.flow == Flow::barrier) state.waiting[warp.index()] |= lanes;
  state.votes += std::popcount(warp.predicate(barrier.slots[barrier_vote]) & lanes);
  state.voters += std::popcount(lanes);
}

// Threads that have exited count as arrived.
bool Block::is_complete(const Barrier& barrier) const {
  uint32_t threads = 0;
  // Backwards, because the last warp is usually the last to arrive.
  for (unsigned i = warp_count_; i-- > 0;) {
    const bool missing = (warps_[i].live_lanes() & ~barrier.arrived[i]) != 0;
    if (missing && barrier.threads == 0) return false;
    if (!missing && barrier.arrived[i] != 0) threads += warp_size;
  }
  return threads >= barrier.threads;
}

void Block::release_barriers() {
  for (uint32_t left = barriers_in_use_; left != 0; left &= left - 1) {
    const unsigned number = std::countr_zero(left);
    const Barrier& barrier = barriers_[number];
    if (!is_complete(barrier)) continue;
    for (Observer* observer : launch_.environment().observers) {
      observer->on_barrier(*this, std::span(barrier.arrived.data(), warp_count_));
    }
    for (unsigned i = 0; i < warp_count_; ++i) {
      warps_[i].release_from_barrier(barrier.waiting[i], barrier.votes, barrier.voters);
    }
    barriers_in_use_ &= ~(1U << number);
  }
}

}  // namespace opsweep::sim
