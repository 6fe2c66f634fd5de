// Packs who made an access, when and from where into one Stamp.
#pragma once

#include <vector>

#include "simulator/engine/checkers/access_history.hpp"
#include "simulator/engine/checkers/block_order.hpp"

namespace opsweep::sim {

// The smallest group that holds two threads.
enum class Kinship : uint8_t { thread, warp, block, grid };

// An instruction that accesses memory, as called from one line of the user's.
struct Site {
  const Instruction* instruction;
  uint32_t frame;
  SourceLine source;
  uint16_t earlier;  // the number of the same instruction's site before this one, or 0

  const MemoryForm& form() const { return instruction->memory; }
};

// From the top: the time, the block, the warp, the lane, the agreement and the site. The block
// takes as many bits as the launch's grid needs, and the time the rest.
class Stamps {
 public:
  Stamps() = default;
  explicit Stamps(const Launch& launch);

  // Of lane 0. Stops the launch where the time or the site does not fit.
  Stamp stamp(const Access& access, uint64_t time);
  static Stamp of_lane(Stamp stamp, unsigned lane) { return stamp | lane << thread_shift; }

  const Site& site(Stamp stamp) const { return sites_[stamp & site_mask]; }
  Moment moment(Stamp stamp) const {
    const uint64_t thread = (stamp & thread_mask_) >> thread_shift;
    return {thread / max_block_threads, unsigned(thread / warp_size % max_warps),
            unsigned(thread % warp_size), stamp >> time_shift_};
  }
  Kinship kinship(Stamp first, Stamp second) const {
    const uint64_t apart = ((first ^ second) & thread_mask_) >> thread_shift;
    return Kinship(int(apart != 0) + int(apart >= warp_size) + int(apart >= max_block_threads));
  }

  // Tells from the bits alone that an earlier access is the thread's own, or is its block's from
  // before `settled`, or is none.
  auto evidently_before(uint64_t settled) const {
    const Stamp block_mask = thread_mask_ & ~((Stamp{max_block_threads} << thread_shift) - 1);
    return [thread_mask = thread_mask_, block_mask, limit = settled << time_shift_](Stamp earlier,
                                                                                    Stamp now) {
      const Stamp apart = earlier ^ now;
      return earlier == 0 || ((apart & block_mask) == 0 && earlier < limit) ||
             (apart & thread_mask) == 0;
    };
  }

  // Of a store: the group around its thread in which others stored the same value.
  static Kinship agreement(Stamp stamp) { return Kinship(stamp >> site_bits & 3); }
  static Stamp agreed(Stamp stamp, Kinship group) {
    return (stamp & ~(Stamp{3} << site_bits)) | Stamp(group) << site_bits;
  }

 private:
  static constexpr unsigned site_bits = 14;
  static constexpr unsigned thread_shift = site_bits + 2;
  static constexpr Stamp site_mask = (1 << site_bits) - 1;

  const Instruction* code_ = nullptr;
  unsigned time_shift_ = 0;
  Stamp thread_mask_ = 0;
  std::vector<Site> sites_;       // from 1
  std::vector<uint16_t> latest_;  // the number of each instruction's latest site, or 0
};

}  // namespace opsweep::sim
