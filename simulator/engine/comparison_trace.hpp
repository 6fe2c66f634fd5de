// What a launch compared, of the values that all of its threads share: sizes, mostly.
#pragma once

#include <functional>

#include "simulator/engine/machine/launch.hpp"

namespace opsweep::sim {

// The fields mean what those of OpsweepSimComparison do, in opsweep_sim.h.
struct TracedComparison {
  uint64_t site;
  uint64_t left;
  uint64_t right;
  Type type;
  bool is_equality;
};

using ComparisonSink = std::function<void(const TracedComparison&)>;

// Passes on the first run of each comparison in one launch.
class ComparisonTrace final : public Observer {
 public:
  ComparisonTrace(const Program& program, const ComparisonSink& sink)
      : program_(program),
        sink_(sink),
        first_site_(std::hash<std::string_view>{}(program.frames.back().function)),
        seen_(program.comparisons.size()) {}

  bool watches_loads(const Program& /*program*/) const override { return false; }

  void on_comparison(const ComparisonEvent& event) override {
    if (std::exchange(seen_[event.site], 1) != 0) return;
    const auto [type, is_equality] = program_.comparisons[event.site];
    sink_({first_site_ + event.site, event.left, event.right, type, is_equality});
  }

 private:
  const Program& program_;
  const ComparisonSink& sink_;
  uint64_t first_site_;
  std::vector<uint8_t> seen_;
};

}  // namespace opsweep::sim
