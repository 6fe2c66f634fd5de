// Launching kernels, and asking about them.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "simulator/runtime/device.hpp"

using namespace opsweep::sim;

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};

// A stack, because a kernel's arguments may launch kernels too.
thread_local std::vector<Configuration> pushed_configurations;

// Each of these gives the limit that a launch breaks, or nothing.
std::string broken_extent(std::string_view what, const Dim3& extent, const Dim3& limit) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (extent[axis] == 0) return fmt::format("{}.{} must be at least 1", what, "xyz"[axis]);
    if (extent[axis] > limit[axis])
      return fmt::format("{}.{} may be at most {}", what, "xyz"[axis], limit[axis]);
  }
  return {};
}

std::string broken_device_limit(const LaunchShape& shape) {
  std::string limit = broken_extent("grid", shape.grid, max_grid);
  if (limit.empty()) limit = broken_extent("block", shape.block, max_block);
  if (limit.empty() && shape.block_threads() > max_block_threads) {
    limit = fmt::format("a block may have at most {} threads", max_block_threads);
  }
  return limit;
}

int64_t dynamic_shared_limit(const Kernel& kernel, const Program& program) {
  if (kernel.max_dynamic_shared_bytes >= 0) return kernel.max_dynamic_shared_bytes;
  return default_block_shared_bytes - int64_t(program.static_shared_bytes);
}

std::string broken_kernel_limit(const LaunchShape& shape, const Kernel& kernel,
                                const Program& program) {
  if (program.max_threads != 0 && shape.block_threads() > program.max_threads) {
    return fmt::format("the kernel's launch bounds allow at most {} threads", program.max_threads);
  }
  const auto& required = program.required_block;
  if (!std::equal(required.begin(), required.end(), shape.block.begin())) {
    return fmt::format("the kernel requires the block ({},{},{})", required[0], required[1],
                       required[2]);
  }
  if (program.static_shared_bytes > default_block_shared_bytes) {
    return fmt::format("a kernel may have at most {} bytes of static shared memory",
                       default_block_shared_bytes);
  }
  if (shape.dynamic_shared_bytes > uint64_t(dynamic_shared_limit(kernel, program))) {
    return fmt::format("the kernel may have at most {} bytes of dynamic shared memory",
                       dynamic_shared_limit(kernel, program));
  }
  return {};
}

cudaError_t refuse(Device& device, const Kernel& kernel, const LaunchShape& shape,
                   const std::string& limit, cudaError_t error) {
  const std::string shared =
      shape.dynamic_shared_bytes == 0
          ? ""
          : fmt::format(" with {} bytes of dynamic shared memory", shape.dynamic_shared_bytes);
  device.session.report({"launch_error",
                         fmt::format("a launch asked for grid {} and block {}{}, but {}",
                                     to_string(shape.grid), to_string(shape.block), shared, limit),
                         readable_name(kernel.name)});
  return error;
}

// An API call about one kernel.
template <class Body>
cudaError_t kernel_call(const void* function, const Body& body) {
  return api_call([&](Device& device) {
    Kernel* kernel = device.registry.find_kernel(function);
    if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
    try {
      return body(device, *kernel, device.registry.executable_of(*kernel, device.session.fuses()));
    } catch (const Unsimulated& lack) {
      device.session.report({"unsimulated", lack.what(), readable_name(kernel->name)});
      return cudaErrorNotSupported;
    }
  });
}

cudaError_t launch(const void* function, const Configuration& configuration, void** arguments) {
  const auto& [grid, block, shared_bytes, stream] = configuration;
  const LaunchShape shape{{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, shared_bytes};
  return kernel_call(function, [&](Device& device, const Kernel& kernel, Executable& executable) {
    const Program& program = executable.program;
    if (const std::string limit = broken_device_limit(shape); !limit.empty()) {
      return refuse(device, kernel, shape, limit, cudaErrorInvalidConfiguration);
    }
    if (const std::string limit = broken_kernel_limit(shape, kernel, program); !limit.empty()) {
      return refuse(device, kernel, shape, limit, cudaErrorInvalidValue);
    }
    if (arguments == nullptr && !program.parameters.empty()) return cudaErrorInvalidValue;
    std::vector<std::byte> parameters(program.parameter_bytes);
    for (size_t i = 0; i < program.parameters.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(arguments[i]), program.parameters[i].bytes,
                  parameters.data() + program.parameters[i].offset);
    }
    return device.streams.submit(
        configuration.stream,
        [&device, &executable, shape, parameters = std::move(parameters)]() mutable {
          Launch(executable.program, executable.registers, shape, parameters,
                 device.session.environment())
              .run();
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
  return give(kernel, const_cast<void*>(function));
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return launch(function, {grid, block, shared_bytes, stream}, arguments);
}

[[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel,
    __cudaLaunchKernel_ptsz;

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  return api_call([&](Device&) {
    if (config == nullptr) return cudaErrorInvalidValue;
    for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
      // These only allow orders of execution, and launches in sequence are one of them.
      if (attribute.id != cudaLaunchAttributeIgnore &&
          attribute.id != cudaLaunchAttributePriority &&
          attribute.id != cudaLaunchAttributeProgrammaticStreamSerialization) {
        throw Unsimulated(
            fmt::format("launch attribute {} of cudaLaunchKernelExC", int(attribute.id)));
      }
    }
    return launch(function,
                  {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream},
                  arguments);
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return kernel_call(function, [&](Device& device, const Kernel& kernel,
                                   const Executable& executable) {
    const Program& program = executable.program;
    cudaFuncAttributes result{};
    result.sharedSizeBytes = program.static_shared_bytes;
    result.localSizeBytes = program.local.bytes;
    result.maxThreadsPerBlock = program.max_threads != 0 ? program.max_threads : max_block_threads;
    result.numRegs = 32;  // few enough never to limit occupancy; only ptxas knows the real number
    result.ptxVersion = device.registry.module_of(*kernel.binary).index().target;
    result.binaryVersion = std::max(compute_capability, result.ptxVersion);
    result.maxDynamicSharedSizeBytes = dynamic_shared_limit(kernel, program);
    result.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    return give(attributes, result);
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return kernel_call(function, [&](Device&, Kernel& kernel, const Executable& executable) {
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return cudaSuccess;
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
      throw Unsimulated(fmt::format("attribute {} of cudaFuncSetAttribute", int(attribute)));
    }
    if (value < 0 || value + executable.program.static_shared_bytes > max_block_shared_bytes)
      return cudaErrorInvalidValue;
    kernel.max_dynamic_shared_bytes = value;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*preference*/) {
  return kernel_call(function, [](auto&...) { return cudaSuccess; });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return kernel_call(function, [&](Device&, const Kernel& kernel, const Executable& executable) {
    if (threads <= 0) return cudaErrorInvalidValue;
    const Program& program = executable.program;
    const LaunchShape shape{{1, 1, 1}, {uint32_t(threads), 1, 1}, shared_bytes};
    if (!broken_device_limit(shape).empty() || !broken_kernel_limit(shape, kernel, program).empty())
      return give(blocks, 0);
    const uint64_t shared =
        program.static_shared_bytes + shared_bytes + reserved_block_shared_bytes;
    return give(blocks, std::min<uint64_t>({multiprocessor_blocks,
                                            multiprocessor_threads / round_up(threads, warp_size),
                                            multiprocessor_shared_bytes / shared}));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                shared_bytes, 0);
}

OPSWEEP_PER_THREAD(cudaLaunchKernel, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchKernelExC, _ptsz);
}
// NOLINTEND(bugprone-reserved-identifier)
