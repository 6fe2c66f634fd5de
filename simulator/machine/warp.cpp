// How a warp's lanes diverge, reconverge and take turns.
#include "simulator/machine/warp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "simulator/machine/block.hpp"

namespace opsweep::sim {

void PathSet::add(Path path) {
  if (path.lanes == 0) return;
  unsigned place = size_;
  while (place > 0 && paths_[place - 1].pc < path.pc) --place;
  if (place > 0 && paths_[place - 1].pc == path.pc) {
    paths_[place - 1].lanes |= path.lanes;
    return;
  }
  for (++size_; place < size_; ++place) std::swap(path, paths_[place]);
}

void PathSet::remove(LaneMask lanes) {
  unsigned kept = 0;
  for (const Path path : *this) {
    if ((path.lanes & ~lanes) != 0) paths_[kept++] = {path.pc, path.lanes & ~lanes};
  }
  size_ = kept;
}

void Warp::start(Block& block, unsigned index, LaneMask lanes) {
  block_ = &block;
  launch_ = &block.launch();
  code_ = launch_->program().code.data();
  registers_ = nullptr;
  index_ = index;
  live_ = lanes;
  ready_.add({launch_->program().entry, lanes});
}

void Warp::take_registers() {
  const Program& program = launch_->program();
  registers_ = launch_->registers().reuse();
  if (registers_ == nullptr) {
    registers_ = launch_->registers().acquire();
    for (const Instruction& step : program.preamble) step.run(*this, step, all_lanes);
  }
  if (program.local.bytes != 0) {
    std::memset(row<char>(local_row(0)), poison_byte, program.local.bytes * warp_size);
  }
}

void Warp::run_turn() {
  if (registers_ == nullptr) take_registers();
  if (ready_.empty()) {
    while (!rested_.empty()) ready_.add(rested_.take_lowest());
  }
  turn_left_ = turn_steps;
  while (!ready_.empty() && run_path(ready_.take_lowest())) {
  }
  if (live_ == 0) launch_->registers().release(registers_);
}

bool Warp::run_path(Path path) {
  const auto guarded = [&](const Instruction& instruction) {
    return path.lanes & (predicate(instruction.guard) ^ instruction.guard_flip);
  };
  const uint32_t join = ready_.empty() ? UINT32_MAX : ready_.lowest().pc;
  while (path.pc < join) {
    const Instruction* next = code_ + path.pc;
    const uint32_t count = std::min(next->straight, join - path.pc);
    for (const Instruction* end = next + count; next != end; ++next) {
      const LaneMask lanes = guarded(*next);
      if (lanes != 0) next->run(*this, *next, lanes);
    }
    path.pc += count;
    turn_left_ -= count + 1;
    if (!block_->spend(count + 1)) {
      fail(*next, first_lane(path.lanes), Stop::timeout,
           fmt::format("was still running when its block had used its budget of {} steps",
                       launch_->environment().step_budget));
    }
    if (path.pc == join) break;

    LaneMask taken = guarded(*next);
    if (next->flow == Flow::branch) taken &= predicate(next->slots[0]);
    if (taken == 0) {
      ++path.pc;
    } else if (next->flow == Flow::branch && taken == path.lanes && turn_left_ > 0) {
      path.pc = next->immediate;
    } else {
      return leave_straight_code(*next, path, taken);
    }
  }
  ready_.add(path);
  return true;
}

bool Warp::leave_straight_code(const Instruction& instruction, Path path, LaneMask taken) {
  ready_.add({path.pc + 1, path.lanes & ~taken});
  switch (instruction.flow) {
    case Flow::branch: {
      const Path target{uint32_t(instruction.immediate), taken};
      const bool rests = turn_left_ <= 0 && target.pc <= path.pc;
      (rests ? rested_ : ready_).add(target);
      return !rests;
    }
    case Flow::jump: jump(instruction, taken); break;
    case Flow::exit:
      live_ &= ~taken;
      if (!at_collective_.empty()) complete_collectives();
      break;
    case Flow::warp_sync: join_collective(instruction, {path.pc, taken}); break;
    case Flow::barrier:
      at_barrier_.add({path.pc, taken});
      block_->arrive(*this, instruction, taken);
      break;
    case Flow::barrier_arrive:
      ready_.add({path.pc + 1, taken});
      block_->arrive(*this, instruction, taken);
      // The block must see this arrival before the warp can arrive again.
      return false;
    case Flow::next: break;
  }
  return true;
}

void Warp::jump(const Instruction& instruction, LaneMask lanes) {
  const auto* targets = row<uint32_t>(instruction.slots[0]);
  const uint32_t first = targets[first_lane(lanes)];
  const LaneMask others = ~lanes_holding(targets, first);
  ready_.add({first, lanes & ~others});
  for_each_lane(lanes & others, [&](unsigned lane) {
    ready_.add({targets[lane], lane_bit(lane)});
  });
}

void Warp::release_from_barrier(LaneMask lanes, uint32_t votes, uint32_t voters) {
  tally_ = {votes, voters};
  for (const Path& path : at_barrier_) {
    const Instruction& barrier = code_[path.pc];
    const LaneMask released = path.lanes & lanes;
    if (released != 0 && barrier.run != nullptr) barrier.run(*this, barrier, released);
    ready_.add({path.pc + 1, released});
  }
  at_barrier_.remove(lanes);
}

}  // namespace opsweep::sim
