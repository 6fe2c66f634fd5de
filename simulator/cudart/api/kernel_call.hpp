#pragma once

#include "simulator/cudart/device.hpp"

namespace opsweep::sim {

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
      }
      return body(device, *symbol, device.engine.kernel(module, symbol->name));
    });
  });
}

}  // namespace opsweep::sim
