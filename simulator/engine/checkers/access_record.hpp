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
  AccessRecord encode(const Access& access, uint64_t time) {
    const Warp& warp = access.warp;
    uint16_t number = only_site_[&access.instruction - code_];
    if (number == 0 || time >> (64 - time_shift_) != 0) [[unlikely]]
      number = find_site(access, time);
    const uint64_t thread = warp.block().number() * max_block_threads + warp.index() * warp_size;
    return time << time_shift_ | thread << thread_shift | number;
  }
  static AccessRecord of_lane(AccessRecord record, uint64_t lane) {
    return record + (lane << thread_shift);
  }

  const AccessSite& site(AccessRecord record) const { return sites_[record & site_mask]; }
  uint64_t thread_of(AccessRecord record) const { return (record & thread_mask_) >> thread_shift; }
  Timestamp timestamp(AccessRecord record) const {
    const uint64_t thread = thread_of(record);
    return {thread / max_block_threads, unsigned(thread / warp_size % max_warps),
            unsigned(thread % warp_size), record >> time_shift_};
  }
  CommonScope common_scope(AccessRecord first, AccessRecord second) const {
    const uint64_t apart = thread_of(first ^ second);
    return CommonScope(int(apart != 0) + int(apart >= warp_size) + int(apart >= max_block_threads));
  }

  // A fast test, on the bits alone, for an earlier access that cannot race with the current one: it
  // is absent, or by the same thread, or by the same block before its last barrier.
  struct TrivialOrder {
    AccessRecord thread_mask;
    AccessRecord block_mask;
    AccessRecord limit;

    bool operator()(AccessRecord earlier, AccessRecord now) const {
      const AccessRecord apart = earlier ^ now;
      return (earlier == 0) | (((apart & block_mask) == 0) & (earlier < limit)) |
             ((apart & thread_mask) == 0);
    }
  };
  TrivialOrder trivial_order(uint64_t block_synced) const {
    return {thread_mask_, thread_mask_ & ~((AccessRecord{max_block_threads} << thread_shift) - 1),
            block_synced << time_shift_};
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

  uint16_t find_site(const Access& access, uint64_t time);

  const Instruction* code_ = nullptr;
  unsigned time_shift_ = 0;
  AccessRecord thread_mask_ = 0;
  std::vector<AccessSite> sites_;    // from 1
  std::vector<uint16_t> latest_;     // the number of each instruction's latest site, or 0
  std::vector<uint16_t> only_site_;  // the same, where it does not depend on the caller
};

}  // namespace opsweep::sim
