// A kernel's attributes and occupancy.
#include <algorithm>

#include "simulator/cudart/api/attributes.hpp"
#include "simulator/cudart/api/kernel_call.hpp"

using namespace opsweep::sim;

extern "C" {

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return kernel_call(function, [&](Device& device, const Symbol& symbol, const Kernel& kernel) {
    const Program& program = kernel.program();
    cudaFuncAttributes result{};
    result.sharedSizeBytes = program.static_shared_bytes;
    result.localSizeBytes = program.local.bytes;
    result.maxThreadsPerBlock = kernel.max_threads();
    result.numRegs = kernel.thread_registers();
    result.ptxVersion = symbol.module->index().target;
    result.binaryVersion = std::max(device.compute_capability(), result.ptxVersion);
    result.maxDynamicSharedSizeBytes = kernel.dynamic_shared_limit(symbol.shared_opt_in);
    result.preferredShmemCarveout = symbol.shared_carveout;
    return set_output(attributes, result);
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return kernel_call(function, [&](Device& device, Symbol& symbol, const Kernel& kernel) {
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      const bool is_valid = value >= cudaSharedmemCarveoutDefault && value <= 100;
      return is_valid ? set_output(&symbol.shared_carveout, value) : cudaErrorInvalidValue;
    }
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
      return refuse_attribute(attribute, "cudaFuncSetAttribute");
    const uint64_t limit = device.engine.architecture().max_block_shared_bytes;
    if (value < 0 || value + kernel.program().static_shared_bytes > limit)
      return cudaErrorInvalidValue;
    symbol.shared_opt_in = value;
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache preference) {
  return kernel_call(function, [&](auto&...) {
    return preference > cudaFuncCachePreferEqual ? cudaErrorInvalidValue : cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
  return kernel_call(function, [&](Device&, const Symbol& symbol, const Kernel& kernel) {
    if (threads <= 0 || flags > cudaOccupancyDisableCachingOverride) return cudaErrorInvalidValue;
    const LaunchConfig config{
        {1, 1, 1}, {uint32_t(threads), 1, 1}, shared_bytes, false, symbol.shared_opt_in};
    return set_output(blocks, kernel.resident_blocks(config));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                shared_bytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* shared_bytes, const void* function,
                                                      int blocks, int threads) {
  return kernel_call(function, [&](Device& device, const Symbol& symbol, const Kernel& kernel) {
    const Architecture& limits = device.engine.architecture();
    const LaunchConfig config{{1, 1, 1}, {uint32_t(threads), 1, 1}};
    if (blocks <= 0 || kernel.resident_blocks(config) < uint64_t(blocks))
      return cudaErrorInvalidValue;
    const int64_t share = int64_t{limits.multiprocessor_shared_bytes} / blocks /
                              block_shared_granularity * block_shared_granularity -
                          limits.reserved_block_shared_bytes -
                          int64_t(kernel.program().static_shared_bytes);
    return set_output(shared_bytes,
                      std::min(share, kernel.dynamic_shared_limit(symbol.shared_opt_in)));
  });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* function, cudaSharedMemConfig /*banks*/) {
  return kernel_call(function, [](auto&...) { return cudaSuccess; });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return kernel_call(function, [&](Device&, const Symbol& symbol, const Kernel&) {
    return set_output(name, symbol.name.c_str());
  });
}
}
