// Launching kernels.
#include <fmt/core.h>

#include <vector>

#include "simulator/cudart/api/kernel_call.hpp"

using namespace opsweep::sim;

namespace {

// A stack, because a kernel's arguments may launch kernels too.
thread_local std::vector<cudaLaunchConfig_t> pushed_configurations;

Dim3 to_array(dim3 extent) { return {extent.x, extent.y, extent.z}; }

cudaError_t launch(const void* function, const cudaLaunchConfig_t& request, void** arguments,
                   bool cooperative = false) {
  return kernel_call(function, [&](Device& device, const Symbol& symbol, Kernel& kernel) {
    const LaunchConfig config{to_array(request.gridDim), to_array(request.blockDim),
                              request.dynamicSmemBytes, cooperative, symbol.shared_opt_in};
    kernel.check_launch(config);
    if (arguments == nullptr && !kernel.program().parameters.empty()) return cudaErrorInvalidValue;
    return device.streams.submit(
        request.stream,
        [&device, &kernel, config, parameters = kernel.pack_parameters(arguments)]() mutable {
          StreamChecker& checker = device.stream_checker;
          device.engine.run(kernel, config, parameters, checker.is_watching() ? &checker : nullptr);
        });
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  pushed_configurations.push_back({grid, block, shared_bytes, stream, nullptr, 0});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (pushed_configurations.empty()) return last_error() = cudaErrorMissingConfiguration;
  const cudaLaunchConfig_t& top = pushed_configurations.back();
  *grid = top.gridDim;
  *block = top.blockDim;
  *shared_bytes = top.dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = top.stream;
  pushed_configurations.pop_back();
  return cudaSuccess;
}

// A kernel's handle is its host function. This cannot fail, since its caller asks only once.
cudaError_t __cudaGetKernel(void** kernel, const void* function) {
  return set_output(kernel, const_cast<void*>(function));
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return launch(function, {grid, block, shared_bytes, stream, nullptr, 0}, arguments);
}

[[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel;

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
  return launch(function, {grid, block, shared_bytes, stream, nullptr, 0}, arguments, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return api_call([&](Device&) {
    if (config == nullptr) return cudaErrorInvalidValue;
    bool cooperative = false;
    for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      switch (attribute.id) {
        case cudaLaunchAttributeCooperative: cooperative = attribute.val.cooperative != 0; break;
        // These are hints, or allow launches to overlap. Running them in sequence is always valid.
        case cudaLaunchAttributeIgnore:
        case cudaLaunchAttributePriority:
        case cudaLaunchAttributeAccessPolicyWindow:
        case cudaLaunchAttributeMemSyncDomain:
        case cudaLaunchAttributeMemSyncDomainMap:
        case cudaLaunchAttributeProgrammaticStreamSerialization: break;
        default:
          throw Unsimulated(
              fmt::format("launch attribute {} of cudaLaunchKernelExC", int(attribute.id)));
      }
    }
    return launch(function, *config, arguments, cooperative);
  });
}

OPSWEEP_PER_THREAD(cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(__cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchKernelExC, _ptsz);
}
// NOLINTEND(bugprone-reserved-identifier)
