#include "simulator/engine/checkers/checkers.hpp"
#include "simulator/engine/machine/warp.hpp"

namespace opsweep::sim {
namespace {

class InputChecker final : public Observer {
 public:
  bool watches_loads(const Program& /*program*/) const override { return false; }

  void on_access(const Access& access) override {
    if (reported_ || !access.span->is_input) return;
    reported_ = true;
    const Warp& warp = access.warp;
    const unsigned lane = first_lane(access.lanes);
    warp.launch().context().sink.report(
        warp.finding(access.instruction, lane, FindingKind::input_written,
                     warp.thread_name(lane) + " " + describe_access(access, lane)));
  }

 private:
  bool reported_ = false;
};

}  // namespace

std::unique_ptr<Observer> make_input_checker() { return std::make_unique<InputChecker>(); }

}  // namespace opsweep::sim
