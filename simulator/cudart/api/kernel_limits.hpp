// What the device and a kernel allow a launch to ask for.
#pragma once

#include <string>

#include "simulator/cudart/device.hpp"
#include "simulator/cudart/pose.hpp"

namespace opsweep::sim {

// Both give the limit that a launch breaks, or nothing.
std::string violated_device_limit(const LaunchConfig& config);
std::string violated_kernel_limit(const LaunchConfig& config, const Kernel& kernel,
                                  const Program& program);

int64_t dynamic_shared_limit(const Kernel& kernel, const Program& program);

// How many such blocks one multiprocessor holds at once.
uint64_t resident_blocks(const LaunchConfig& config, const Kernel& kernel, const Program& program);

// An API call about one kernel.
template <class Body>
cudaError_t kernel_call(const void* function, const Body& body) {
  return api_call([&](Device& device) {
    Kernel* kernel = device.registry.find_kernel(function);
    if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
    try {
      if (pose().checks_compatibility) {
        device.registry.module_of(*kernel->binary, kernel->name);
        const cudaError_t refusal = pose().launch_error(kernel->binary->ptx, compute_capability);
        if (refusal != cudaSuccess) return refusal;
      }
      return body(device, *kernel, device.registry.executable_of(*kernel, device.session.fuses()));
    } catch (const Unsimulated& unsupported) {
      device.session.report({"unsimulated", unsupported.what(), readable_name(kernel->name)});
      return cudaErrorNotSupported;
    }
  });
}

}  // namespace opsweep::sim
