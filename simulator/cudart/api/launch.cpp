// Launching kernels.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "simulator/cudart/api/kernel_limits.hpp"

using namespace opsweep::sim;

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
  bool cooperative = false;
};

// A stack, because a kernel's arguments may launch kernels too.
thread_local std::vector<Configuration> pushed_configurations;

cudaError_t refuse(Device& device, const Kernel& kernel, const LaunchConfig& config,
                   const std::string& limit, cudaError_t error) {
  const std::string shared =
      config.dynamic_shared_bytes == 0
          ? ""
          : fmt::format(" with {} bytes of dynamic shared memory", config.dynamic_shared_bytes);
  device.session.report(
      {"launch_error",
       fmt::format("a launch asked for grid {} and block {}{}, but {}", to_string(config.grid),
                   to_string(config.block), shared, limit),
       readable_name(kernel.name)});
  return error;
}

void run(Device& device, Executable& executable, const LaunchConfig& config,
         std::span<std::byte> parameters) {
  LaunchContext context = device.session.context();
  std::vector<Observer*> observers(context.observers.begin(), context.observers.end());
  if (device.stream_checker.is_watching()) observers.push_back(&device.stream_checker);
  context.observers = observers;
  try {
    Launch(executable.program, executable.registers, config, parameters, context).run();
  } catch (const Unsimulated& unsupported) {
    throw Fault(Status::unsimulated, {"unsimulated", unsupported.what(), executable.program.name});
  }
}

cudaError_t launch(const void* function, const Configuration& configuration, void** arguments) {
  const auto& [grid, block, shared_bytes, stream, cooperative] = configuration;
  const LaunchConfig config{
      {grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes, cooperative};
  return kernel_call(function, [&](Device& device, const Kernel& kernel, Executable& executable) {
    const Program& program = executable.program;
    if (const std::string limit = violated_device_limit(config); !limit.empty()) {
      return refuse(device, kernel, config, limit, cudaErrorInvalidConfiguration);
    }
    if (const std::string limit = violated_kernel_limit(config, kernel, program); !limit.empty()) {
      return refuse(device, kernel, config, limit, cudaErrorInvalidValue);
    }
    if (config.cooperative) {
      const uint64_t most = multiprocessors * resident_blocks(config, kernel, program);
      if (uint64_t{config.grid[0]} * config.grid[1] * config.grid[2] > most) {
        return refuse(device, kernel, config,
                      fmt::format("a cooperative launch may have only the {} such blocks that the "
                                  "device holds at once",
                                  most),
                      cudaErrorCooperativeLaunchTooLarge);
      }
    }
    if (arguments == nullptr && !program.parameters.empty()) return cudaErrorInvalidValue;
    std::vector<std::byte> parameters(program.parameter_bytes);
    for (size_t i = 0; i < program.parameters.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(arguments[i]), program.parameters[i].bytes,
                  parameters.data() + program.parameters[i].offset);
    }
    return device.streams.submit(
        configuration.stream,
        [&device, &executable, config, parameters = std::move(parameters)]() mutable {
          run(device, executable, config, parameters);
        });
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  pushed_configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (pushed_configurations.empty()) return last_error() = cudaErrorMissingConfiguration;
  const Configuration& top = pushed_configurations.back();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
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
  return launch(function, {grid, block, shared_bytes, stream}, arguments);
}

[[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel;

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
  return launch(function, {grid, block, shared_bytes, stream, true}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return api_call([&](Device&) {
    if (config == nullptr) return cudaErrorInvalidValue;
    Configuration configuration{config->gridDim, config->blockDim, config->dynamicSmemBytes,
                                config->stream};
    for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      switch (attribute.id) {
        case cudaLaunchAttributeCooperative:
          configuration.cooperative = attribute.val.cooperative != 0;
          break;
        // These are hints, or allow orders of execution of which launches in sequence are one.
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
    return launch(function, configuration, arguments);
  });
}

OPSWEEP_PER_THREAD(cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(__cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchKernelExC, _ptsz);
}
// NOLINTEND(bugprone-reserved-identifier)
