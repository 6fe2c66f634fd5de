// Launching kernels.
#include <vector>

#include "simulator/cudart/api/attributes.hpp"
#include "simulator/cudart/api/kernel_call.hpp"

using namespace opsweep::sim;

namespace {

// A stack, because a kernel's arguments may launch kernels too.
thread_local std::vector<cudaLaunchConfig_t> pushed_configurations;

Dim3 to_array(dim3 extent) { return {extent.x, extent.y, extent.z}; }

struct LaunchOptions {
  bool cooperative = false;
  bool may_start_early = false;
};

cudaError_t launch(const void* function, const cudaLaunchConfig_t& request, void** arguments,
                   LaunchOptions options = {}) {
  return kernel_call(function, [&](Device& device, const Symbol& symbol, Kernel& kernel) {
    // A graph keeps all of this, so each replay has the same arguments and the same grid id.
    const LaunchConfig config{to_array(request.gridDim), to_array(request.blockDim),
                              request.dynamicSmemBytes,  options.cooperative,
                              symbol.shared_opt_in,      ++device.launches};
    kernel.check_launch(config);
    if (arguments == nullptr && !kernel.program().parameters.empty()) return cudaErrorInvalidValue;
    return device.streams.submit(
        request.stream,
        {options.may_start_early ? Task::Kind::dependent_kernel : Task::Kind::kernel,
         [&device, &kernel, module = symbol.module, config,
          parameters =
              kernel.pack_parameters(arguments)](std::span<Observer* const> observers) mutable {
           device.tensors.name_arguments(*module, kernel.program(), parameters);
           device.engine.run(kernel, config, parameters, observers);
         }});
  });
}

cudaError_t apply(const cudaLaunchAttribute& attribute, const Architecture& architecture,
                  LaunchOptions& options) {
  const cudaLaunchAttributeValue& value = attribute.val;
  switch (attribute.id) {
    case cudaLaunchAttributeCooperative:
      options.cooperative = value.cooperative != 0;
      return cudaSuccess;
    case cudaLaunchAttributeProgrammaticStreamSerialization:
      options.may_start_early = value.programmaticStreamSerializationAllowed != 0;
      return cudaSuccess;
    case cudaLaunchAttributeSynchronizationPolicy: return cudaErrorInvalidValue;  // for streams
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
      if (architecture.has_clusters()) return cudaSuccess;
      break;
    case cudaLaunchAttributeClusterDimension:
      // A launch with no clusters has clusters of one block.
      if (architecture.has_clusters() && value.clusterDim.x == 1 && value.clusterDim.y == 1 &&
          value.clusterDim.z == 1) {
        return cudaSuccess;
      }
      break;
    default:
      if (is_hint(attribute.id) ||
          name_of(attribute.id) == "cudaLaunchAttributePreferredSharedMemoryCarveout") {
        return cudaSuccess;
      }
  }
  return refuse_attribute(attribute.id, "a launch");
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
  return launch(function, {grid, block, shared_bytes, stream, nullptr, 0}, arguments,
                {.cooperative = true});
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return api_call([&](Device& device) {
    if (config == nullptr || (config->attrs == nullptr && config->numAttrs != 0))
      return cudaErrorInvalidValue;
    LaunchOptions options;
    for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      if (const cudaError_t error = apply(attribute, device.engine.architecture(), options))
        return error;
    }
    return launch(function, *config, arguments, options);
  });
}

OPSWEEP_PER_THREAD(cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(__cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchKernelExC, _ptsz);
}
// NOLINTEND(bugprone-reserved-identifier)
