#pragma once

#include <fmt/core.h>

#include "simulator/cudart/device.hpp"

namespace opsweep::sim {

inline void report_target(Device& device, const Symbol& kernel, const ModuleIndex& module) {
  const std::string name = readable_name(kernel.name);
  device.engine.report(
      {FindingKind::wrong_target,
       fmt::format("kernel {} was compiled for {}, which the simulator's sm_{} cannot run", name,
                   module.target_name, device.compute_capability()),
       name});
}

// An API call about one kernel. `body` gets the Device, the kernel's Symbol and the linked Kernel.
template <class Body>
cudaError_t kernel_call(const void* function, const Body& body) {
  return api_call([&](Device& device) {
    Symbol* symbol = device.registry.find_kernel(function);
    if (symbol == nullptr) return cudaErrorInvalidDeviceFunction;
    return within_kernel(symbol->name, [&] {
      Module& module = device.registry.module_of(*symbol);
      if (pose().checks_compatibility) {
        const cudaError_t refusal =
            pose().launch_error(module.index(), device.compute_capability());
        if (refusal != cudaSuccess) return refusal;
      } else if (device.checks_targets && !runs_on(module.index(), device.compute_capability())) {
        report_target(device, *symbol, module.index());
        return cudaErrorNoKernelImageForDevice;
      }
      return body(device, *symbol, device.engine.kernel(module, symbol->name));
    });
  });
}

}  // namespace opsweep::sim
