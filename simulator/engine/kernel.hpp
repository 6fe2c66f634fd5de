// A kernel that is ready to launch, and the limits on its launches.
#pragma once

#include "simulator/engine/decode/module.hpp"
#include "simulator/engine/machine/launch.hpp"

namespace opsweep::sim {

class Kernel {
 public:
  // Decodes and links the kernel. Throws Unsimulated if it cannot be parsed.
  Kernel(Module& module, std::string_view name, const Architecture& architecture, bool fuse);

  const Program& program() const { return program_; }
  RegisterPool& registers() { return registers_; }

  // `opt_in` is LaunchConfig::shared_opt_in.
  int64_t dynamic_shared_limit(std::optional<int> opt_in) const;
  // The occupancy: how many blocks of such a launch one multiprocessor holds at once.
  uint64_t resident_blocks(const LaunchConfig& config) const;
  // Throws a Fault if a GPU would refuse the launch.
  void check_launch(const LaunchConfig& config) const;
  // Takes a pointer to each argument, as cudaLaunchKernel does.
  std::vector<std::byte> pack_parameters(const void* const* arguments) const;

 private:
  // Each describes the limit that a launch exceeds, or is empty.
  std::string violated_device_limit(const LaunchConfig& config) const;
  std::string violated_kernel_limit(const LaunchConfig& config) const;

  const Architecture& architecture_;
  const Program program_;
  RegisterPool registers_{program_};
};

// Runs `body`, and turns an Unsimulated that it throws into a Fault that names the kernel.
template <class Body>
auto within_kernel(std::string_view mangled_name, const Body& body) {
  try {
    return body();
  } catch (const Unsimulated& unsupported) {
    throw Fault(Status::unsimulated,
                {FindingKind::unsimulated, unsupported.what(), readable_name(mangled_name)});
  }
}

}  // namespace opsweep::sim
