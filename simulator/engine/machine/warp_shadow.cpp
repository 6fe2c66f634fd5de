// How a warp keeps a second set of registers, to see which values depend on garbage.
#include <cstring>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

void Warp::make_shadow() {
  if (has_shadow()) return;
  const Program& program = launch_->program();
  shadow_ = launch_->registers().reuse();
  if (shadow_ == nullptr) shadow_ = launch_->registers().acquire();
  std::memcpy(shadow_, registers_, program.register_bytes);
  // The first access to local memory makes the shadow, so these are still unwritten.
  for (const auto [slot, bytes] : program.local_variables)
    std::memset(shadow_row<char>(slot), launch_->context().memory.garbage(), bytes);
}

uint32_t Warp::garbage_word() const {
  return 0x01010101U * (in_shadow_ ? launch_->context().memory.garbage() : poison_byte);
}

void Warp::notify_undefined(const Instruction& instruction, LaneMask lanes,
                            UndefinedEvent::Kind kind, uint64_t location) const {
  if (lanes == 0) return;
  launch_->notify(&Observer::on_undefined,
                  UndefinedEvent{*this, instruction, first_lane(lanes), kind, location});
}

void Warp::run_with_shadow(const Instruction& instruction, LaneMask lanes) {
  if (instruction.has_effect) compare_flow_with_shadow(instruction, lanes);
  if (const LaneMask own = enabled(instruction, lanes); own != 0)
    instruction.run(*this, instruction, own);
  if (instruction.has_effect) return;
  swap_with_shadow();
  if (const LaneMask shadow_lanes = enabled(instruction, lanes); shadow_lanes != 0)
    instruction.run(*this, instruction, shadow_lanes);
  swap_with_shadow();
}

void Warp::compare_flow_with_shadow(const Instruction& instruction, LaneMask lanes) {
  const Slot vote = instruction.flow == Flow::barrier ? instruction.slots[barrier_vote] : true_slot;
  const auto choice = [&] { return taking(instruction, lanes) & predicate(vote); };
  const LaneMask own = choice();
  swap_with_shadow();
  const LaneMask shadow_lanes = choice();
  swap_with_shadow();
  notify_undefined(instruction, own ^ shadow_lanes, UndefinedEvent::Kind::branch);
}

}  // namespace opsweep::sim
