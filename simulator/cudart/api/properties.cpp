// The device as a whole.
#include <algorithm>
#include <bit>
#include <optional>

#include "simulator/cudart/api/attributes.hpp"
#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

namespace {

constexpr int clock_kilohertz = 1'000'000;

int double_precision_slowdown(const Architecture& architecture) {
  return architecture.compute_capability == 89 ? 64 : 2;
}

cudaDeviceProp describe_device(const Device& simulated) {
  const Architecture& limits = simulated.engine.architecture();
  cudaDeviceProp device{};
  const std::string_view name =
      pose().checks_compatibility ? "opsweep simulator, posing" : "opsweep simulator";
  name.copy(device.name, sizeof device.name);
  device.major = simulated.compute_capability() / 10;
  device.minor = simulated.compute_capability() % 10;
  device.multiProcessorCount = limits.multiprocessors;
  device.warpSize = warp_size;
  device.maxThreadsPerBlock = max_block_threads;
  std::ranges::copy(limits.max_block, device.maxThreadsDim);
  std::ranges::copy(limits.max_grid, device.maxGridSize);
  device.maxThreadsPerMultiProcessor = limits.multiprocessor_threads;
  device.maxBlocksPerMultiProcessor = limits.multiprocessor_blocks;
  device.regsPerBlock = device.regsPerMultiprocessor = limits.multiprocessor_registers;
  device.sharedMemPerBlock = limits.default_block_shared_bytes;
  device.sharedMemPerBlockOptin = limits.max_block_shared_bytes;
  device.sharedMemPerMultiprocessor = limits.multiprocessor_shared_bytes;
  device.reservedSharedMemPerBlock = limits.reserved_block_shared_bytes;
  device.totalGlobalMem = DeviceMemory::capacity;
  device.totalConstMem = 64 << 10;
  device.l2CacheSize = 4 << 20;
  device.memoryBusWidth = 256;
  device.memPitch = INT32_MAX;
  device.unifiedAddressing = device.managedMemory = device.concurrentManagedAccess = 1;
  device.canMapHostMemory = device.memoryPoolsSupported = 1;
  device.textureAlignment = pitch_alignment;
  device.texturePitchAlignment = 32;
  device.asyncEngineCount = device.concurrentKernels = 1;
  device.globalL1CacheSupported = device.localL1CacheSupported = 1;
  device.cooperativeLaunch = device.streamPrioritiesSupported = 1;
  device.computePreemptionSupported = 1;
  device.clusterLaunch = limits.has_clusters() ? 1 : 0;
  device.persistingL2CacheMaxSize = device.l2CacheSize / 4 * 3;
  device.accessPolicyMaxWindowSize = 128 << 20;
#if CUDART_VERSION < 13000
  device.clockRate = device.memoryClockRate = clock_kilohertz;
  device.deviceOverlap = 1;
  device.singleToDoublePrecisionPerfRatio = double_precision_slowdown(limits);
#endif
  return device;
}

// Nothing for an attribute of something that is not simulated, such as textures.
std::optional<int> attribute_value(const Device& simulated, cudaDeviceAttr attribute) {
  const Architecture& limits = simulated.engine.architecture();
  const cudaDeviceProp device = describe_device(simulated);
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return device.major;
    case cudaDevAttrComputeCapabilityMinor: return device.minor;
    case cudaDevAttrMultiProcessorCount: return device.multiProcessorCount;
    case cudaDevAttrWarpSize: return device.warpSize;
    case cudaDevAttrMaxThreadsPerBlock: return device.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
    case cudaDevAttrMaxBlockDimZ: return device.maxThreadsDim[attribute - cudaDevAttrMaxBlockDimX];
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return device.maxGridSize[attribute - cudaDevAttrMaxGridDimX];
    case cudaDevAttrMaxThreadsPerMultiProcessor: return device.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return device.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxRegistersPerBlock: return device.regsPerBlock;
    case cudaDevAttrMaxRegistersPerMultiprocessor: return device.regsPerMultiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlock: return device.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return device.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return device.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return device.reservedSharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory: return device.totalConstMem;
    case cudaDevAttrL2CacheSize: return device.l2CacheSize;
    case cudaDevAttrGlobalMemoryBusWidth: return device.memoryBusWidth;
    case cudaDevAttrMaxPitch: return device.memPitch;
    case cudaDevAttrTextureAlignment: return device.textureAlignment;
    case cudaDevAttrTexturePitchAlignment: return device.texturePitchAlignment;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio: return double_precision_slowdown(limits);
    case cudaDevAttrMaxPersistingL2CacheSize: return device.persistingL2CacheMaxSize;
    case cudaDevAttrMaxAccessPolicyWindowSize: return device.accessPolicyMaxWindowSize;
    case cudaDevAttrClusterLaunch: return device.clusterLaunch;
    case cudaDevAttrMemSyncDomainCount: return limits.compute_capability >= 90 ? 4 : 1;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate: return clock_kilohertz;
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrAsyncEngineCount:
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrComputePreemptionSupported:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    case cudaDevAttrComputeMode:
      return pose().exclusive.empty() ? cudaComputeModeDefault : cudaComputeModeExclusiveProcess;
    case cudaDevAttrIntegrated:
    case cudaDevAttrEccEnabled:
    case cudaDevAttrTccDriver:
    case cudaDevAttrIsMultiGpuBoard:
    case cudaDevAttrPciBusId:
    case cudaDevAttrPciDeviceId:
    case cudaDevAttrPciDomainId:
    case cudaDevAttrMultiGpuBoardGroupID:
    case cudaDevAttrHostRegisterReadOnlySupported:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrPageableMemoryAccessUsesHostPageTables:
    case cudaDevAttrDirectManagedMemAccessFromHost:
    case cudaDevAttrGPUDirectRDMASupported:
    case cudaDevAttrIpcEventSupport:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrHostNativeAtomicSupported:
    case cudaDevAttrMemoryPoolSupportedHandleTypes:
    case cudaDevAttrPageableMemoryAccess:
    case cudaDevAttrKernelExecTimeout: return 0;
    default: return std::nullopt;
  }
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = pose().start_error();
  if (error == cudaSuccess) return set_output(count, pose().devices);
  set_output(count, 0);
  return last_error() = error;
}

cudaError_t cudaGetDevice(int* number) { return set_output(number, current_device()); }
cudaError_t cudaDriverGetVersion(int* version) { return set_output(version, pose().driver); }
cudaError_t cudaRuntimeGetVersion(int* version) { return set_output(version, pose().runtime); }

cudaError_t cudaSetDevice(int number) {
  return device_call(number, [&](Device&) {
    const cudaError_t error = create_context(number);
    return error == cudaSuccess ? set_output(&current_device(), number) : error;
  });
}

// CUDA 12's header renames this to cudaGetDeviceProperties_v2.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int number) {
  return device_call(
      number, [&](Device& device) { return set_output(properties, describe_device(device)); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int number) {
  return device_call(number, [&](Device& device) {
    const std::optional<int> known = attribute_value(device, attribute);
    return known ? set_output(value, *known)
                 : refuse_attribute(attribute, "cudaDeviceGetAttribute");
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  set_output(least, 0);
  set_output(greatest, greatest_priority);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int number, int peer) {
  return device_call(number, [&](Device&) {
    return pose().has_device(peer) ? set_output(can, 0) : cudaErrorInvalidDevice;
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return api_call([&](Device& device) {
    if ((flags & ~cudaDeviceMask) != 0 || std::popcount(flags & cudaDeviceScheduleMask) > 1)
      return cudaErrorInvalidValue;
    return set_output(&device.settings.flags, flags | cudaDeviceMapHost);
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return api_call([&](Device& device) { return set_output(flags, device.settings.flags); });
}

cudaError_t cudaInitDevice(int number, unsigned device_flags, unsigned flags) {
  if (flags > cudaInitDeviceFlagsAreValid) return last_error() = cudaErrorInvalidValue;
  const cudaError_t error = cudaSetDevice(number);
  const bool sets_flags = error == cudaSuccess && (flags & cudaInitDeviceFlagsAreValid) != 0;
  return sets_flags ? cudaSetDeviceFlags(device_flags) : error;
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return api_call([&](Device& device) {
    auto& limits = device.settings.limits;
    return limits.contains(limit) ? set_output(&limits[limit], value) : cudaErrorUnsupportedLimit;
  });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return api_call([&](Device& device) {
    auto& limits = device.settings.limits;
    return limits.contains(limit) ? set_output(value, limits[limit]) : cudaErrorUnsupportedLimit;
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) {
  return api_call([&](Device& device) {
    if (preference > cudaFuncCachePreferEqual) return cudaErrorInvalidValue;
    return set_output(&device.settings.cache, preference);
  });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference) {
  return api_call([&](Device& device) { return set_output(preference, device.settings.cache); });
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig /*banks*/) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

cudaError_t cudaDeviceSynchronize() {
  return api_call([](Device& device) {
    const cudaError_t error = device.streams.forbid_in_any_capture("cudaDeviceSynchronize");
    return error != cudaSuccess ? error : device.streams.synchronise();
  });
}

cudaError_t cudaDeviceReset() {
  const LockedDevice device;
  device->streams.reset();
  device->graphs = {};  // first, since they own allocations
  device->tensors.release_all();
  device->memory.release_all();
  device->queued_frees.clear();
  device->settings = {};
  return last_error() = cudaSuccess;
}
}
