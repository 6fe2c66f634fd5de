// Up to 32 threads, each with its own program counter.
#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "simulator/machine/finding.hpp"
#include "simulator/machine/launch.hpp"
#include "simulator/machine/program.hpp"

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

// Lanes that are at the same instruction.
struct Path {
  uint32_t pc;
  LaneMask lanes;
};

// Disjoint paths, one for each address.
class PathSet {
 public:
  bool empty() const { return size_ == 0; }
  void clear() { size_ = 0; }
  const Path* begin() const { return paths_.data(); }
  const Path* end() const { return paths_.data() + size_; }
  const Path& lowest() const { return paths_[size_ - 1]; }
  Path take_lowest() { return paths_[--size_]; }
  void add(Path path);
  void remove(LaneMask lanes);

 private:
  std::array<Path, warp_size> paths_;  // by falling address
  unsigned size_ = 0;
};

// The path at the lowest address runs first, which reconverges lanes where their branches meet. A
// path that uses up its turn waits until the others have had one, so lanes may wait on each other.
class Warp {
 public:
  void start(Block& block, unsigned index, LaneMask lanes);
  // Runs until no lane can go on, or until the turn is over.
  void run_turn();
  bool runnable() const { return !ready_.empty() || !rested_.empty(); }

  // Lets `lanes`, which wait at a block's barrier, go on.
  void release_from_barrier(LaneMask lanes, uint32_t votes, uint32_t voters);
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

  struct Exchange {
    LaneMask members;
    const uint64_t* values;  // by lane
  };
  const Exchange& exchange() const { return exchange_; }
  struct Tally {
    uint32_t votes;
    uint32_t voters;
  };
  const Tally& tally() const { return tally_; }

  // Says that a thread may be waiting for another one. A loop that does so soon ends its turn.
  void note_polling() { turn_left_ -= turn_steps / 4; }

  // The call that `lane` will return to from `instruction`, or null in the kernel itself.
  const Instruction* caller_of(const Instruction& instruction, unsigned lane) const;
  const Origin& origin_of(const Instruction& instruction) const;
  // A finding at the innermost line of the user's on the lane's call stack.
  Finding finding(const Instruction& instruction, unsigned lane, std::string_view kind,
                  std::string message) const;
  // "thread (3,0,0) of block (1,0,0)"
  std::string thread_name(unsigned lane) const;
  // Throws a Fault whose message is the thread's name and then `deed`.
  [[noreturn]] void fail(const Instruction& instruction, unsigned lane, Stop stop,
                         std::string_view deed) const;

 private:
  static constexpr int64_t turn_steps = 1 << 16;

  void take_registers();
  // Both return whether the turn goes on.
  bool run_path(Path path);
  bool leave_straight_code(const Instruction& instruction, Path path, LaneMask taken);
  void jump(const Instruction& instruction, LaneMask lanes);
  void join_collective(const Instruction& instruction, Path path);
  void complete_collectives();
  void complete_collective(LaneMask members);
  LaneMask lanes_waiting_for(uint64_t kind, LaneMask members) const;

  Block* block_;
  Launch* launch_;
  const Instruction* code_;
  std::byte* registers_;
  unsigned index_;
  LaneMask live_;
  int64_t turn_left_;
  Exchange exchange_;
  Tally tally_;
  PathSet ready_;
  PathSet rested_;
  PathSet at_collective_;
  PathSet at_barrier_;
};

}  // namespace opsweep::sim
