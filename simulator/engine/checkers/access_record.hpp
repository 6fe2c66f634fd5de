// Packs an access's thread, time and instruction into one AccessRecord.
#pragma once

#include <vector>

#include "simulator/engine/checkers/access_history.hpp"
#include "simulator/engine/checkers/block_order.hpp"

namespace opsweep::sim {

// The smallest scope that contains both of two threads.
enum class CommonScope : uint8_t { thread, warp, block, grid };

// A memory instruction, together with the line of user code that it was called from.
struct AccessSite {
  const Instruction* instruction;
  uint32_t frame;
  SourceLine source;
  uint16_t earlier;  // the number of the same instruction's site before this one, or 0

  const MemoryForm& form() const { return instruction->memory; }
};

// The fields, from the highest bits: time, block, warp, lane, same-value scope and site. The block
// takes as many bits as the launch's grid needs, and the time takes the rest.
class AccessEncoder {
 public:
  AccessEncoder() = default;
  explicit AccessEncoder(const Launch& launch);

  // Returns the record for lane 0. Stops the launch if the time or the site does not fit.
  AccessRecord encode(const Access& access, uint64_t time);
  static AccessRecord of_lane(AccessRecord record, unsigned lane) {
    return record | lane << thread_shift;
  }

  const AccessSite& site(AccessRecord record) const { return sites_[record & site_mask]; }
  Timestamp timestamp(AccessRecord record) const {
    const uint64_t thread = (record & thread_mask_) >> thread_shift;
    return {thread / max_block_threads, unsigned(thread / warp_size % max_warps),
            unsigned(thread % warp_size), record >> time_shift_};
  }
  CommonScope common_scope(AccessRecord first, AccessRecord second) const {
    const uint64_t apart = ((first ^ second) & thread_mask_) >> thread_shift;
    return CommonScope(int(apart != 0) + int(apart >= warp_size) + int(apart >= max_block_threads));
  }

  // Returns a fast test, on the bits alone, for an earlier access that cannot race: it is absent,
  // or by the same thread, or by the same block before `block_synced`.
  auto trivially_ordered(uint64_t block_synced) const {
    const AccessRecord block_mask =
        thread_mask_ & ~((AccessRecord{max_block_threads} << thread_shift) - 1);
    return [thread_mask = thread_mask_, block_mask, limit = block_synced << time_shift_](
               AccessRecord earlier, AccessRecord now) {
      const AccessRecord apart = earlier ^ now;
      return earlier == 0 || ((apart & block_mask) == 0 && earlier < limit) ||
             (apart & thread_mask) == 0;
    };
  }

  // For a store: the scope within which other threads stored the same value.
  static CommonScope same_value_scope(AccessRecord record) {
    return CommonScope(record >> site_bits & 3);
  }
  static AccessRecord with_same_value_scope(AccessRecord record, CommonScope group) {
    return (record & ~(AccessRecord{3} << site_bits)) | AccessRecord(group) << site_bits;
  }

 private:
  static constexpr unsigned site_bits = 14;
  static constexpr unsigned thread_shift = site_bits + 2;
  static constexpr AccessRecord site_mask = (1 << site_bits) - 1;

  const Instruction* code_ = nullptr;
  unsigned time_shift_ = 0;
  AccessRecord thread_mask_ = 0;
  std::vector<AccessSite> sites_;  // from 1
  std::vector<uint16_t> latest_;   // the number of each instruction's latest site, or 0
};

}  // namespace opsweep::sim
