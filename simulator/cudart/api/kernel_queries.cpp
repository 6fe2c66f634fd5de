// A kernel's attributes and occupancy.
#include <fmt/core.h>

#include <algorithm>

#include "simulator/cudart/api/kernel_limits.hpp"

using namespace opsweep::sim;

extern "C" {

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return kernel_call(function, [&](Device& device, const Kernel& kernel,
                                   const Executable& executable) {
    const Program& program = executable.program;
    cudaFuncAttributes result{};
    result.sharedSizeBytes = program.static_shared_bytes;
    result.localSizeBytes = program.local.bytes;
    result.maxThreadsPerBlock = program.max_threads != 0 ? program.max_threads : max_block_threads;
    result.numRegs = 32;  // few enough never to limit occupancy; only ptxas knows the real number
    result.ptxVersion = device.registry.module_of(*kernel.binary, kernel.name).index().target;
    result.binaryVersion =
        std::max(pose().architecture.value_or(compute_capability), result.ptxVersion);
    result.maxDynamicSharedSizeBytes = dynamic_shared_limit(kernel, program);
    result.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    return set_output(attributes, result);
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
    const LaunchConfig config{{1, 1, 1}, {uint32_t(threads), 1, 1}, shared_bytes};
    return set_output(blocks, resident_blocks(config, kernel, executable.program));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                shared_bytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* shared_bytes, const void* function,
                                                      int blocks, int threads) {
  return kernel_call(function, [&](Device&, const Kernel& kernel, const Executable& executable) {
    const Program& program = executable.program;
    const LaunchConfig config{{1, 1, 1}, {uint32_t(threads), 1, 1}};
    if (blocks <= 0 || resident_blocks(config, kernel, program) < uint64_t(blocks))
      return cudaErrorInvalidValue;
    const int64_t share = multiprocessor_shared_bytes / blocks - reserved_block_shared_bytes -
                          int64_t(program.static_shared_bytes);
    return set_output(shared_bytes, std::min(share, dynamic_shared_limit(kernel, program)));
  });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* function, cudaSharedMemConfig /*banks*/) {
  return kernel_call(function, [](auto&...) { return cudaSuccess; });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return kernel_call(function, [&](Device&, const Kernel& kernel, const Executable&) {
    return set_output(name, kernel.name.c_str());
  });
}
}
