// How lanes meet at a shuffle, a vote or a __syncwarp. Since sm_70 they may do so from different
// instructions, as long as these are of one kind and name the same members.
#include <fmt/core.h>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

void Warp::join_collective(const Instruction& instruction, Path path) {
  const auto* members = row<LaneMask>(instruction.slots[collective_members]);
  LaneMask outsiders = 0;
  LaneMask named_by_all = all_lanes;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    outsiders |= ~members[lane] & lane_bits<LaneMask>[lane];
    named_by_all &= members[lane];
  }
  if (named_by_all == all_lanes && path.lanes == live_) return run_converged(instruction, path);
  if ((outsiders & path.lanes) != 0) {
    const unsigned lane = first_lane(outsiders & path.lanes);
    fail(
        instruction, lane, Status::illegal_instruction,
        fmt::format("used the member mask {:#010x}, which leaves out its own lane", members[lane]));
  }
  at_collective_.add(path);
  complete_collectives();
}

// The usual case: every lane is at this instruction, with the full mask.
void Warp::run_converged(const Instruction& instruction, Path path) {
  launch_->notify(&Observer::on_warp_sync, *this, instruction, path.lanes);
  ready_.add({path.pc + 1, path.lanes});
  if (instruction.run == nullptr) return;
  const auto run = [&] {
    exchange_ = {path.lanes, row<uint64_t>(instruction.slots[collective_value])};
    instruction.run(*this, instruction, path.lanes);
  };
  run();
  if (!has_shadow()) return;
  swap_with_shadow();
  run();
  swap_with_shadow();
}

void Warp::complete_collectives() {
  LaneMask examined = 0;
  for (const Path* path = at_collective_.begin(); path != at_collective_.end();) {
    const LaneMask lanes = path->lanes & ~examined;
    if (lanes == 0) {
      ++path;
      continue;
    }
    const Instruction& instruction = code_[path->pc];
    const LaneMask members =
        row<LaneMask>(instruction.slots[collective_members])[first_lane(lanes)];
    const LaneMask arrived = lanes_waiting_for(instruction.immediate, members);
    examined |= arrived;
    if (arrived != (members & live_)) continue;
    launch_->notify(&Observer::on_warp_sync, *this, instruction, arrived);
    complete_collective(arrived);
    path = at_collective_.begin();
  }
}

LaneMask Warp::lanes_waiting_for(uint64_t kind, LaneMask members) const {
  LaneMask waiting = 0;
  for (const Path& path : at_collective_) {
    const Instruction& instruction = code_[path.pc];
    if (instruction.immediate != kind) continue;
    const auto* named = row<LaneMask>(instruction.slots[collective_members]);
    waiting |= lanes_holding(named, members) & path.lanes;
  }
  return waiting;
}

void Warp::complete_collective(LaneMask members) {
  run_collective(members);
  if (has_shadow()) {
    swap_with_shadow();
    run_collective(members);
    swap_with_shadow();
  }
  for (const Path& path : at_collective_) ready_.add({path.pc + 1, path.lanes & members});
  at_collective_.remove(members);
}

void Warp::run_collective(LaneMask members) {
  std::array<uint64_t, warp_size> values;
  for (const Path& path : at_collective_) {
    const auto* own = row<uint64_t>(code_[path.pc].slots[collective_value]);
    for_each_lane(path.lanes & members, [&](unsigned lane) { values[lane] = own[lane]; });
  }
  exchange_ = {members, values.data()};
  for (const Path& path : at_collective_) {
    const Instruction& instruction = code_[path.pc];
    const LaneMask lanes = path.lanes & members;
    if (lanes != 0 && instruction.run != nullptr) instruction.run(*this, instruction, lanes);
  }
  exchange_ = {};
}

}  // namespace opsweep::sim
