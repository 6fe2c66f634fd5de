// Launching kernels.
#include <vector>

#include "simulator/cudart/api/kernel_call.hpp"
#include "simulator/cudart/api/launch_config.hpp"

using namespace opsweep::sim;

namespace {

// A stack, because a kernel's arguments may launch kernels too.
thread_local std::vector<cudaLaunchConfig_t> pushed_configurations;

cudaError_t launch(const void* function, const cudaLaunchConfig_t& request, void** arguments,
                   LaunchOptions options = {}) {
  return kernel_call(function, [&](Device& device, const Symbol& symbol, Kernel& kernel) {
    // A graph keeps all of this, so each replay has the same arguments and the same grid id.
    const uint64_t grid_id = ++device.launches;
    LaunchConfig config = kernel.checked_launch(config_of(request, options, symbol));
    config.grid_id = grid_id;
    if (arguments == nullptr && !kernel.program().parameters.empty()) return cudaErrorInvalidValue;
    return device.streams.submit(
        request.stream,
        {options.may_start_early ? Task::Kind::dependent_kernel : Task::Kind::kernel,
         [&device, &kernel, module = symbol.module, config,
          parameters =
              kernel.pack_parameters(arguments)](std::span<Observer* const> observers) mutable {
           device.tensors.name_arguments(*module, kernel.program(), parameters);
           device.engine.run(device.engine.relinked(kernel), config, parameters, observers);
         }});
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
  return launch(function, {grid, block, shared_bytes, stream, nullptr, 0}, arguments,
                {.cooperative = true});
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return api_call([&](Device& device) {
    LaunchOptions options;
    if (const cudaError_t error = read_attributes(config, device.engine.architecture(), options))
      return error;
    return launch(function, *config, arguments, options);
  });
}

OPSWEEP_PER_THREAD(cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(__cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchKernelExC, _ptsz);
}
// NOLINTEND(bugprone-reserved-identifier)
