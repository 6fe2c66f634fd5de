#include "simulator/engine/checkers/access_record.hpp"

#include <fmt/core.h>

namespace opsweep::sim {

AccessEncoder::AccessEncoder(const Launch& launch)
    : code_(launch.program().code.data()),
      time_shift_(std::min<unsigned>(63, thread_shift + std::bit_width(max_block_threads - 1) +
                                             std::bit_width(launch.config().blocks() - 1))),
      thread_mask_((AccessRecord{1} << time_shift_) - (AccessRecord{1} << thread_shift)),
      sites_(1),
      latest_(launch.program().code.size()),
      only_site_(latest_) {}

uint16_t AccessEncoder::find_site(const Access& access, uint64_t time) {
  const Warp& warp = access.warp;
  const unsigned lane = first_lane(access.lanes);
  if (time >> (64 - time_shift_) != 0) {
    warp.fail_unsimulated(access.instruction, lane,
                          fmt::format("more than {} synchronisations in a block of so large a grid",
                                      UINT64_MAX >> time_shift_));
  }
  const SourceLine source = warp.source_of(access.instruction, lane);
  uint16_t& latest = latest_[&access.instruction - code_];
  uint16_t number = latest;
  while (number != 0 && sites_[number].source.line != source.line) number = sites_[number].earlier;
  if (number == 0) {
    if (sites_.size() > site_mask)
      warp.fail_unsimulated(
          access.instruction, lane,
          fmt::format("a kernel that accesses memory from over {} places", site_mask));
    number = sites_.size();
    sites_.push_back({&access.instruction, source, std::exchange(latest, number)});
  }
  if (!warp.origin_of(access.instruction).source.in_toolkit ||
      !warp.caller_of(access.instruction, lane))
    only_site_[&access.instruction - code_] = number;
  return number;
}

}  // namespace opsweep::sim
