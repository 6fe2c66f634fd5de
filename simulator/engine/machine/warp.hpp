// Up to 32 threads, each with its own program counter.
#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "simulator/engine/machine/launch.hpp"
#include "simulator/engine/machine/program.hpp"

namespace opsweep::sim {

inline unsigned first_lane(LaneMask lanes) { return std::countr_zero(lanes); }
inline LaneMask lane_bit(unsigned lane) { return LaneMask{1} << lane; }

template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

// A table, because a loop vectorises better over it than over a shift.
template <class Word>
alignas(32) inline constexpr std::array<Word, warp_size> lane_bits = [] {
  std::array<Word, warp_size> bits{};
  for (unsigned lane = 0; lane < warp_size; ++lane) bits[lane] = Word{1} << lane;
  return bits;
}();

inline LaneMask lanes_holding(const uint32_t* row, uint32_t value) {
  LaneMask holding = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    holding |= lane_bits<LaneMask>[lane] & (row[lane] == value ? all_lanes : 0);
  return holding;
}

// Local memory is kept in rows, each with 8 bytes of every lane's.
inline uint64_t local_offset(uint64_t offset, uint64_t lane) {
  return offset / 8 * wide_row_bytes + lane * 8 + offset % 8;
}

// Lanes that are at the same instruction.
struct Path {
  uint32_t pc;
  LaneMask lanes;
};

// Disjoint sets of lanes, with one path for each program counter.
class PathSet {
 public:
  bool empty() const { return size_ == 0; }
  const Path* begin() const { return paths_.data(); }
  const Path* end() const { return paths_.data() + size_; }
  const Path& lowest() const { return paths_[size_ - 1]; }
  Path take_lowest() { return paths_[--size_]; }
  void add(Path path);
  void remove(LaneMask lanes);

 private:
  std::array<Path, warp_size> paths_;  // by descending pc
  unsigned size_ = 0;
};

// The load or the store of a cp.async that its threads have not yet waited for.
struct PendingAccess {
  const Instruction* instruction;
  const Span* span;
  LaneMask lanes;
  uint64_t first;
  std::array<int32_t, warp_size> offsets;
  std::array<uint32_t, warp_size> groups;  // the number of each lane's group

  LaneAddresses addresses() const { return {first, offsets.data()}; }
};

struct AsyncCopies {
  std::vector<PendingAccess> pending;
  std::array<uint32_t, warp_size> committed{};  // how many groups
};

struct WarpPipelines;

// The path with the lowest pc runs first, which reconverges lanes where their branches meet. A path
// that uses up its turn is deferred until the others have run, so lanes may spin on each other.
class Warp {
 public:
  void start(Block& block, unsigned index, LaneMask lanes);
  // Runs until no lane can go on, or until the turn is over.
  void run_turn();
  bool runnable() const { return !ready_.empty() || !deferred_.empty(); }

  struct BarrierVotes {
    uint32_t count;  // of true predicates
    uint32_t voters;
  };
  // Lets `lanes`, which wait at a block's barrier, go on.
  void release_from_barrier(LaneMask lanes, BarrierVotes votes);
  // Lets the lanes that met a Flow::suspend go on.
  void wake();
  LaneMask suspended_lanes() const;
  [[noreturn]] void fail_deadlocked() const;

  Block& block() const { return *block_; }
  Launch& launch() const { return *launch_; }
  unsigned index() const { return index_; }
  LaneMask live_lanes() const { return live_; }
  Dim3 thread_index(unsigned lane) const;

  template <class T>
  T* row(Slot slot) const {
    return reinterpret_cast<T*>(registers_ + slot);
  }
  LaneMask& predicate(Slot slot) const { return *row<LaneMask>(slot); }
  void set_predicate(Slot slot, LaneMask value, LaneMask lanes) const {
    predicate(slot) = (predicate(slot) & ~lanes) | (value & lanes);
  }

  // Where a span starts on the host. Local memory starts at its first row.
  std::byte* host_base(const Span& span) const;
  std::byte* host_byte(const Span& span, uint64_t address, unsigned lane) const {
    const uint64_t offset = address - span.base;
    return host_base(span) + (span.space == Space::local ? local_offset(offset, lane) : offset);
  }

  struct Exchange {
    LaneMask members;
    const uint64_t* values;  // by lane
  };
  const Exchange& exchange() const { return exchange_; }
  const BarrierVotes& barrier_votes() const { return barrier_votes_; }

  // Notes that a thread may be spinning on another one. A few such polls end the warp's turn.
  void note_polling(Space space) {
    turn_left_ -= turn_steps / 4;
    if (space == Space::global) launch_->note_poll();
  }

  // A warp gets shadow registers (see memory.hpp) when it first meets garbage, since until then
  // they would equal the real ones. After that, each instruction without an effect runs on both,
  // until a loop repeats with no garbage left.
  bool has_shadow() const { return shadow_ != nullptr; }
  void make_shadow();
  // Local memory starts as garbage, so its first use needs a shadow.
  void touch_local_memory();
  // Makes the shadow's registers the ones in use, or changes back.
  void swap_with_shadow() {
    std::swap(registers_, shadow_);
    in_shadow_ = !in_shadow_;
  }
  bool in_shadow() const { return in_shadow_; }
  // Whether an observer follows the values that it is computing.
  bool is_traced() const { return !launch_->program().traced.empty() && !in_shadow_; }
  template <class T>
  T* shadow_row(Slot slot) const {
    return reinterpret_cast<T*>(shadow_ + slot);
  }
  // An undefined value: the poison in the real registers, and the garbage in the shadow.
  uint32_t garbage_word() const;
  void notify_undefined(const Instruction& instruction, LaneMask lanes, UndefinedEvent::Kind kind,
                        uint64_t location = 0) const;

  // Lanes that are within a SelectBranch which they took on garbage.
  LaneMask undecided_lanes() const;

  WarpPipelines& pipelines() const;
  AsyncCopies& async_copies() { return async_copies_; }
  const AsyncCopies& async_copies() const { return async_copies_; }

  // The call that `lane` will return to from `instruction`, or null in the kernel itself.
  const Instruction* caller_of(const Instruction& instruction, unsigned lane) const;
  const Origin& origin_of(const Instruction& instruction) const;
  // The innermost line of user code on the lane's call stack.
  SourceLine source_of(const Instruction& instruction, unsigned lane) const;
  Finding finding(const Instruction& instruction, unsigned lane, FindingKind kind,
                  std::string message, SourceLine other = {}) const;
  // "thread (3,0,0) of block (1,0,0)"
  std::string thread_name(unsigned lane) const;
  // Throws a Fault whose message is the thread's name and then `action`.
  [[noreturn]] void fail(const Instruction& instruction, unsigned lane, Status status,
                         std::string_view action) const;
  [[noreturn]] void fail_unsimulated(const Instruction& instruction, unsigned lane,
                                     std::string what) const;

 private:
  static constexpr int64_t turn_steps = 1 << 16;

  void take_registers();
  // These return whether the warp's turn continues.
  bool run_path(Path path);
  bool leave_straight_code(const Instruction& instruction, Path path, LaneMask taken);
  bool branch(const Instruction& instruction, Path path, LaneMask taken);
  bool yield(const Instruction& instruction, Path path);
  void resume_deferred();
  void run_with_shadow(const Instruction& instruction, LaneMask lanes);
  // Which of `lanes` pass an instruction's guard; `taking` also applies a branch's condition.
  LaneMask enabled(const Instruction& instruction, LaneMask lanes) const {
    return lanes & (predicate(instruction.guard) ^ instruction.guard_flip);
  }
  LaneMask taking(const Instruction& instruction, LaneMask lanes) const {
    const bool is_branch = instruction.flow == Flow::branch;
    return enabled(instruction, lanes) &
           predicate(is_branch ? instruction.slots[branch_condition] : true_slot);
  }
  void run_straight_with_shadow(Path path, uint32_t count);
  void spoil_results(Path path);
  void consider_dropping_shadow(const Instruction& branch, LaneMask lanes);
  bool equals_shadow(RegisterRange range) const;
  void compare_flow_with_shadow(const Instruction& instruction, LaneMask lanes);
  void jump(const Instruction& instruction, LaneMask lanes);
  void join_collective(const Instruction& instruction, Path path);
  void run_converged(const Instruction& instruction, Path path);
  void complete_collectives();
  void complete_collective(LaneMask members);
  void run_collective(LaneMask members);
  LaneMask lanes_waiting_for(uint64_t kind, LaneMask members) const;

  Block* block_;
  Launch* launch_;
  const Instruction* code_;
  uint8_t* marks_;
  std::byte* registers_;
  std::byte* shadow_;
  bool in_shadow_;
  bool interrupted_;
  bool sides_swapped_;  // since the last barrier
  unsigned index_;
  LaneMask live_;
  int64_t turn_left_;
  Exchange exchange_;
  BarrierVotes barrier_votes_;
  PathSet ready_;
  PathSet deferred_;
  PathSet at_collective_;
  PathSet at_barrier_;
  PathSet suspended_;
  AsyncCopies async_copies_;

  struct Undecided {
    const SelectBranch* select;
    LaneMask lanes;
  };
  std::vector<Undecided> undecided_;
  bool has_touched_local_;
  int64_t steps_until_comparison_;  // of the live registers with their shadows
};

// "wrote 4 bytes at element 259 of output y, which has 259"
std::string describe_access(const Launch& launch, const MemoryForm& form, uint64_t address);
inline std::string describe_access(const Access& access, unsigned lane) {
  return describe_access(access.warp.launch(), access.instruction.memory, access.addresses[lane]);
}

}  // namespace opsweep::sim
