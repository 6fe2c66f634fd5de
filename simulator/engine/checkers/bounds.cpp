#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

// What is wrong with an access of this form to that space, or null.
const char* misuse(const MemoryForm& form, Space space) {
  if (form.space != Space::generic && form.space != space) {
    return ", with an instruction for another state space";
  }
  if (form.kind != AccessKind::read && (space == Space::constant || space == Space::param)) {
    return ", and kernels may only read there";
  }
  if (form.kind == AccessKind::atomic && space == Space::local) {
    return ", and atomics do not work there";
  }
  return nullptr;
}

class BoundsChecker final : public Observer {
 public:
  void on_access(const Access& access) override {
    const char* reason =
        access.span == nullptr ? "" : misuse(access.instruction.memory, access.span->space);
    if (reason == nullptr) return;
    const unsigned lane = first_lane(access.lanes);
    access.warp.fail(access.instruction, lane, Status::illegal_address,
                     describe_access(access, lane) + reason);
  }
};

}  // namespace

std::unique_ptr<Observer> make_bounds_checker() { return std::make_unique<BoundsChecker>(); }

}  // namespace opsweep::sim
