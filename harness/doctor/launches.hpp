// Launches kernels on one small case each.
#pragma once

#include "harness/execute/plugin.hpp"

namespace opsweep::doctor {

// Each case is among the first of a sweep with this seed.
constexpr std::uint64_t launch_seed = 1;

// A kernel with neither a fault nor an obstacle passed.
struct Attempt {
  const KernelEntry* kernel = nullptr;
  std::string case_name;
  std::optional<Fault> fault;
  std::optional<NoVerdict> obstacle;

  bool passed() const { return !fault && !obstacle; }
};

// The kernels, all of one plugin, share a worker until one spoils it. One that fails runs again in
// a worker of its own, which tells its own fault from another's damage.
std::vector<Attempt> launch_each(const std::vector<const KernelEntry*>& kernels,
                                 const Device& device);

}  // namespace opsweep::doctor
