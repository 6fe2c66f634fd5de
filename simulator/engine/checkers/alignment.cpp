#include <fmt/core.h>

#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

class AlignmentChecker final : public Observer {
 public:
  void on_access(const Access& access) override {
    const unsigned bytes = access.instruction.memory.bytes();
    if ((access.address_bits & (bytes - 1)) == 0) return;
    for_each_lane(access.lanes, [&](unsigned lane) {
      const uint64_t excess = access.addresses[lane] % bytes;
      if (excess == 0) return;
      access.warp.fail(access.instruction, lane, Status::misaligned_address,
                       fmt::format("{}; the address is {} past a multiple of {}",
                                   describe_access(access, lane), excess, bytes));
    });
  }
};

}  // namespace

std::unique_ptr<Observer> make_alignment_checker() { return std::make_unique<AlignmentChecker>(); }

}  // namespace opsweep::sim
