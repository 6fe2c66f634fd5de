// How a finding names a thread and its place in the source.
#include <fmt/core.h>

#include "simulator/engine/machine/block.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

FindingKind kind_of(Status status) {
  switch (status) {
    case Status::illegal_address: return FindingKind::out_of_bounds;
    case Status::misaligned_address: return FindingKind::misaligned;
    case Status::illegal_instruction:
    case Status::deadlock: return FindingKind::bad_sync;
    case Status::timeout: return FindingKind::timeout;
    default: return FindingKind::crash;
  }
}

}  // namespace

std::string describe_access(const Launch& launch, const MemoryForm& form, uint64_t address) {
  return fmt::format("{} {} byte{} at {}", verb_of(form.kind), form.bytes(),
                     form.bytes() == 1 ? "" : "s", launch.describe(address));
}

Dim3 Warp::thread_index(unsigned lane) const {
  return index_at(index_ * warp_size + lane, launch_->config().block);
}

std::string Warp::thread_name(unsigned lane) const {
  return launch_->config().thread_name(block_->number(), index_ * warp_size + lane);
}

const Origin& Warp::origin_of(const Instruction& instruction) const {
  return launch_->program().origins[&instruction - code_];
}

const Instruction* Warp::caller_of(const Instruction& instruction, unsigned lane) const {
  const auto& frames = launch_->program().frames;
  const uint32_t frame = origin_of(instruction).frame;
  if (frame + 1 == frames.size()) return nullptr;
  return code_ + row<uint32_t>(frames[frame].return_address)[lane] - 1;
}

SourceLine Warp::source_of(const Instruction& instruction, unsigned lane) const {
  const Instruction* site = &instruction;
  while (site != nullptr && origin_of(*site).source.in_toolkit) site = caller_of(*site, lane);
  return site != nullptr ? origin_of(*site).source : SourceLine{};
}

Finding Warp::finding(const Instruction& instruction, unsigned lane, FindingKind kind,
                      std::string message, SourceLine other) const {
  Finding found{kind, std::move(message), launch_->program().name, source_of(instruction, lane),
                other};
  bool is_caller = false;
  for (const Instruction* site = &instruction; site != nullptr; site = caller_of(*site, lane)) {
    const SourceLine& source = origin_of(*site).source;
    if (!source.in_toolkit && std::exchange(is_caller, true)) found.source.add_callers(&source);
  }
  return found;
}

void Warp::fail(const Instruction& instruction, unsigned lane, Status status,
                std::string_view action) const {
  throw Fault(status, finding(instruction, lane, kind_of(status),
                              fmt::format("{} {}", thread_name(lane), action)));
}

void Warp::fail_unsimulated(const Instruction& instruction, unsigned lane, std::string what) const {
  throw Fault(Status::unsimulated,
              finding(instruction, lane, FindingKind::unsimulated, std::move(what)));
}

void Warp::fail_deadlocked() const {
  const bool in_warp = !at_collective_.empty();
  const Path& path = (in_warp ? at_collective_ : at_barrier_).lowest();
  const Instruction& instruction = code_[path.pc];
  const unsigned lane = first_lane(path.lanes);
  if (!in_warp) {
    fail(instruction, lane, Status::deadlock,
         "waits for ever at a barrier that other threads of the block never reach");
  }
  const LaneMask members = row<LaneMask>(instruction.slots[collective_members])[lane];
  const LaneMask missing = members & live_ & ~lanes_waiting_for(instruction.immediate, members);
  fail(instruction, lane, Status::deadlock,
       fmt::format("waits for ever for lanes {:#010x} of its member mask {:#010x}", missing,
                   members));
}

}  // namespace opsweep::sim
