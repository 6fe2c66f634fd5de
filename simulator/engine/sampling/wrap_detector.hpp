// Finds a loop whose 32-bit index wraps, which may be long before the loop ends, if it ever does.
#pragma once

#include <algorithm>
#include <optional>

#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {

// An instruction has wrapped if its address falls a multiple of 2^32 bytes short of where one of
// its earlier steps would have taken it, and that place is still inside the tensor. An index of
// elements or of vectors wraps by such a multiple too.
class WrapDetector {
 public:
  explicit WrapDetector(const Program& program)
      : code_(program.code.data()), histories_(program.code.size()) {}

  void start_block() { ++block_; }

  // If the first lane's address has wrapped, gives the address that it was heading for.
  std::optional<uint64_t> check(const Access& access) {
    // Each thread is compared with itself alone, since lanes that diverge may drift far apart.
    std::vector<History>& by_thread = histories_[&access.instruction - code_];
    const unsigned thread = access.warp.index() * warp_size + first_lane(access.lanes);
    if (thread >= by_thread.size()) by_thread.resize(thread + 1);
    History& history = by_thread[thread];
    const uint64_t address = access.addresses.first;
    if (history.block != block_ || history.span != access.span)
      history = {block_, access.span, address};
    const uint64_t before = std::exchange(history.address, address);
    const uint64_t step = address - before;
    if (address > before && step < longest_step && std::ranges::count(history.steps, step) == 0)
      history.steps[history.count++ % history.steps.size()] = step;
    if (address >= before) return {};
    for (const uint32_t usual : history.steps) {
      if (usual == 0 || usual != uint32_t(step)) continue;
      if (access.span->holds(before + usual, 1) || ++history.laps > most_laps)
        return before + usual;
    }
    return {};
  }

 private:
  // A correct kernel may go to and fro between places that are 2^31 bytes apart.
  static constexpr uint64_t longest_step = uint64_t{1} << 30;
  // It may also make a few passes over a range whose length is a multiple of 2^32 bytes. A loop
  // that wraps where it should have ended makes them for ever.
  static constexpr unsigned most_laps = 16;

  struct History {
    uint64_t block = 0;
    const Span* span = nullptr;
    uint64_t address = 0;
    std::array<uint32_t, 4> steps{};  // the latest that differ
    unsigned count = 0;
    unsigned laps = 0;
  };

  const Instruction* code_;
  uint64_t block_ = 0;
  std::vector<std::vector<History>> histories_;  // by instruction and thread
};

}  // namespace opsweep::sim
