// Runs a case whose tensors are in sparse memory, and keeps track of what stays known as each of
// its launches skips blocks.
#pragma once

#include "simulator/engine/sampling/sampled_launch.hpp"

namespace opsweep::sim {

class Sampler {
 public:
  // Throws Fault and Unsimulated.
  void run(Kernel& kernel, const LaunchConfig& config, std::span<std::byte> parameters,
           const LaunchContext& context);

  // If no store came near an output's last repeat, makes that known to be unwritten where the
  // launches show it, and unknown otherwise.
  Sample end_case(const DeviceMemory& memory);

 private:
  // What the launches that may write a repeated output have done about its last repeat.
  struct Progress {
    bool is_reached = false;
    bool is_sampled = false;
    bool is_in_doubt = false;  // a skipped block may reach it
    PositionRange furthest;
  };

  SamplingBudget next_budget();
  void note_progress(const SampledLaunch& launch, const Span* output);

  Sample sample_;
  uint64_t cost_ = 0;
  std::map<const Span*, Progress> progress_;
  Dim3 last_grid_{};
  std::vector<uint64_t> last_blocks_;
};

}  // namespace opsweep::sim
