// How a warp keeps a second set of registers, to see which values depend on garbage.
#include <algorithm>
#include <cstring>

#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {

void Warp::make_shadow() {
  if (has_shadow()) return;
  const Program& program = launch_->program();
  shadow_ = launch_->registers().reuse();
  if (shadow_ == nullptr) shadow_ = launch_->registers().acquire();
  std::memcpy(shadow_, registers_, program.register_bytes);
  if (has_touched_local_) return;
  for (const auto [slot, bytes] : program.local_variables)
    std::memset(shadow_row<char>(slot), launch_->context().memory.garbage(), bytes);
}

void Warp::touch_local_memory() {
  if (has_touched_local_) return;
  make_shadow();
  has_touched_local_ = true;
}

bool Warp::equals_shadow(RegisterRange range) const {
  if (range.bytes == sizeof(LaneMask))
    return ((predicate(range.slot) ^ *shadow_row<LaneMask>(range.slot)) & live_) == 0;
  const auto* own = row<std::byte>(range.slot);
  const auto* shadow = shadow_row<std::byte>(range.slot);
  if (live_ == all_lanes) return std::memcmp(own, shadow, range.bytes) == 0;
  const unsigned width = std::min(range.bytes, wide_row_bytes) / warp_size;
  for (unsigned at = 0; at < range.bytes; at += width) {
    if ((live_ & lane_bit(at / width % warp_size)) != 0 &&
        std::memcmp(own + at, shadow + at, width) != 0)
      return false;
  }
  return true;
}

// `lanes` are about to repeat a loop. Comparisons are spaced, so that they cost little.
void Warp::consider_dropping_shadow(const Instruction& branch, LaneMask lanes) {
  const Slot position = branch.slots[branch_live_registers];
  if (position == 0 || steps_until_comparison_ > 0 || lanes != live_ || !undecided_.empty()) return;
  const Program& program = launch_->program();
  const auto& live = program.live_registers[position - 1];
  // A new shadow is a copy of every register, so that cost is spaced too.
  steps_until_comparison_ = live.size() + program.register_bytes / wide_row_bytes / 4;
  const auto is_equal = [&](RegisterRange range) { return equals_shadow(range); };
  if (std::ranges::all_of(live, is_equal) &&
      (!has_touched_local_ || std::ranges::all_of(program.local_variables, is_equal)))
    launch_->registers().release(std::exchange(shadow_, nullptr));
}

LaneMask Warp::undecided_lanes() const {
  LaneMask lanes = 0;
  for (const Undecided& undecided : undecided_) lanes |= undecided.lanes;
  return lanes;
}

// Where the sides of a branch on garbage meet, whatever they may have computed becomes garbage.
void Warp::spoil_results(Path path) {
  for (auto& [select, waiting] : undecided_) {
    const LaneMask lanes = select->join == path.pc ? waiting & path.lanes : 0;
    if (lanes == 0) continue;
    waiting &= ~lanes;
    for (const RegisterRange result : select->results) {
      const auto spoil = [&]<class T>(T) {
        for_each_lane(lanes, [&](unsigned lane) {
          T& shadow = shadow_row<T>(result.slot)[lane];
          if (shadow == row<T>(result.slot)[lane]) shadow = ~shadow;
        });
      };
      if (result.bytes == sizeof(LaneMask)) {
        LaneMask& shadow = *shadow_row<LaneMask>(result.slot);
        shadow = (shadow & ~lanes) | (~predicate(result.slot) & lanes);
      } else {
        result.bytes == wide_row_bytes ? spoil(uint64_t{}) : spoil(uint32_t{});
      }
    }
  }
  std::erase_if(undecided_, [](const Undecided& undecided) { return undecided.lanes == 0; });
}

void Warp::run_straight_with_shadow(Path path, uint32_t count) {
  steps_until_comparison_ -= count + 1;
  for (const uint32_t end = path.pc + count;; ++path.pc) {
    if (!undecided_.empty()) spoil_results(path);
    if (path.pc == end) return;
    run_with_shadow(code_[path.pc], path.lanes);
  }
}

uint32_t Warp::garbage_word() const {
  return 0x01010101U * (in_shadow_ ? launch_->context().memory.garbage() : poison_byte);
}

void Warp::notify_undefined(const Instruction& instruction, LaneMask lanes,
                            UndefinedEvent::Kind kind, uint64_t location) const {
  lanes &= ~undecided_lanes();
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
  const LaneMask differing = (own ^ shadow_lanes) & ~undecided_lanes();
  if (differing == 0) return;
  if (instruction.flow == Flow::branch && instruction.slots[branch_select] != 0) {
    const auto& selects = launch_->program().selects;
    undecided_.push_back({&selects[instruction.slots[branch_select] - 1], differing});
  } else {
    notify_undefined(instruction, differing, UndefinedEvent::Kind::branch);
  }
}

}  // namespace opsweep::sim
