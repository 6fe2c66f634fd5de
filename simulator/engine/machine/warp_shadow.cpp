// How a warp keeps a second set of registers, to see which values depend on garbage.
#include <cstring>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

void Warp::make_twin() {
  if (has_twin()) return;
  const Program& program = launch_->program();
  twin_ = launch_->registers().reuse();
  if (twin_ == nullptr) twin_ = launch_->registers().acquire();
  std::memcpy(twin_, registers_, program.register_bytes);
  // The first access to local memory makes the twin, so these are still unwritten.
  for (const auto [slot, bytes] : program.local_variables)
    std::memset(twin_row<char>(slot), launch_->environment().memory.garbage(), bytes);
}

uint32_t Warp::garbage_word() const {
  return 0x01010101U * (in_twin_ ? launch_->environment().memory.garbage() : poison_byte);
}

void Warp::tell_undefined(const Instruction& instruction, LaneMask lanes, Undefined::Step step,
                          uint64_t place) const {
  if (lanes == 0) return;
  launch_->tell(&Observer::on_undefined,
                Undefined{*this, instruction, first_lane(lanes), step, place});
}

void Warp::run_with_twin(const Instruction& instruction, LaneMask lanes) {
  if (instruction.has_effect) compare_flow_with_twin(instruction, lanes);
  if (const LaneMask own = enabled(instruction, lanes); own != 0)
    instruction.run(*this, instruction, own);
  if (instruction.has_effect) return;
  swap_with_twin();
  if (const LaneMask twins = enabled(instruction, lanes); twins != 0)
    instruction.run(*this, instruction, twins);
  swap_with_twin();
}

void Warp::compare_flow_with_twin(const Instruction& instruction, LaneMask lanes) {
  const Slot vote = instruction.flow == Flow::barrier ? instruction.slots[barrier_vote] : true_slot;
  const auto choice = [&] { return taking(instruction, lanes) & predicate(vote); };
  const LaneMask own = choice();
  swap_with_twin();
  const LaneMask twins = choice();
  swap_with_twin();
  tell_undefined(instruction, own ^ twins, Undefined::Step::branch);
}

}  // namespace opsweep::sim
