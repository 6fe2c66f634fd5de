// Only ptxas knows how many registers a kernel takes. Its report is read, and its code thrown away.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace opsweep::sim {

// The fields mean what those of OpsweepSimDevice do, in opsweep_sim.h. An empty one is as a null.
struct Ptxas {
  std::string program{};
  std::string cache_folder{};
  std::function<void(bool is_running)> on_run{};

  // For each thread of this kernel, compiled for `target`, such as "sm_80". Throws Unsimulated if
  // ptxas cannot be run, or refuses the PTX.
  unsigned count_registers(std::string_view ptx, std::string_view kernel,
                           std::string_view target) const;
};

}  // namespace opsweep::sim
