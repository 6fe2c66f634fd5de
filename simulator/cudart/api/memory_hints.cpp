// Memory pools, prefetching and advice, none of which changes what memory holds.
#include <bit>
#include <cstring>

#include "simulator/cudart/api/attributes.hpp"
#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

namespace {

template <class Body>
cudaError_t pool_call(cudaMemPool_t pool, const Body& body) {
  return api_call([&](Device& device) {
    const auto found = device.settings.pools.find(pool);
    return found == device.settings.pools.end() ? cudaErrorInvalidValue
                                                : body(device.settings, found->second);
  });
}

// The attributes before ReleaseThreshold are int flags, and the rest are 64-bit counts.
size_t size_of(cudaMemPoolAttr attribute) {
  return attribute < cudaMemPoolAttrReleaseThreshold ? sizeof(int) : sizeof(uint64_t);
}

bool is_advice(cudaMemoryAdvise advice) {
  return advice >= cudaMemAdviseSetReadMostly && advice <= cudaMemAdviseUnsetAccessedBy;
}

// `is_valid` is of the call's other arguments.
cudaError_t hint(const void* pointer, size_t bytes, bool is_valid, cudaStream_t stream = nullptr) {
  return api_call([&](Device& device) {
    if (device.streams.find(stream) == nullptr) return cudaErrorInvalidResourceHandle;
    const Allocation* found = device.memory.allocation_at(address_of(pointer), bytes);
    const bool is_managed = found != nullptr && found->memory_kind == MemoryKind::managed;
    return is_managed && is_valid ? cudaSuccess : cudaErrorInvalidValue;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int number) {
  return device_call(number, [&](Device&) { return set_output(pool, default_pool()); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int number) {
  return device_call(
      number, [&](Device& device) { return set_output(pool, device.settings.current_pool); });
}

cudaError_t cudaDeviceSetMemPool(int number, cudaMemPool_t pool) {
  return pool_call(pool, [&](DeviceSettings& settings, MemoryPool&) {
    return pose().has_device(number) ? set_output(&settings.current_pool, pool)
                                     : cudaErrorInvalidDevice;
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return api_call([&](Device& device) {
    if (pool == nullptr || properties == nullptr) return cudaErrorInvalidValue;
    if (properties->location.type != cudaMemLocationTypeDevice)
      throw Unsimulated("a memory pool that is not on the device");
    if (properties->allocType != cudaMemAllocationTypePinned)
      throw Unsimulated(
          "cudaMemPoolCreate with another allocType than cudaMemAllocationTypePinned");
    if (properties->handleTypes != cudaMemHandleTypeNone)
      throw Unsimulated("cudaMemPoolCreate with handleTypes");
#if CUDART_VERSION >= 12020
    if (properties->maxSize != 0) throw Unsimulated("cudaMemPoolCreate with a maxSize");
#endif
    auto& pools = device.settings.pools;
    *pool = reinterpret_cast<cudaMemPool_t>(address_of(pools.rbegin()->first) + 1);
    pools.try_emplace(*pool);
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return pool_call(pool, [&](DeviceSettings& settings, MemoryPool&) {
    if (pool == default_pool()) return cudaErrorInvalidValue;
    if (pool == settings.current_pool) settings.current_pool = default_pool();
    settings.pools.erase(pool);
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*bytes*/) {
  return pool_call(pool, [](auto&...) { return cudaSuccess; });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return pool_call(pool, [&](DeviceSettings&, MemoryPool& attributes) {
    if (value == nullptr || name_of(attribute).empty()) return cudaErrorInvalidValue;
    if (attribute > cudaMemPoolAttrReleaseThreshold)
      return refuse_attribute(attribute, "cudaMemPoolSetAttribute");
    std::memcpy(&attributes[attribute], value, size_of(attribute));
    return cudaSuccess;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return pool_call(pool, [&](DeviceSettings&, MemoryPool& attributes) {
    if (value == nullptr || name_of(attribute).empty()) return cudaErrorInvalidValue;
    if (attribute > cudaMemPoolAttrReleaseThreshold)
      return refuse_attribute(attribute, "cudaMemPoolGetAttribute");
    const uint64_t initial = attribute < cudaMemPoolAttrReleaseThreshold ? 1 : 0;
    std::memcpy(value, &attributes.try_emplace(attribute, initial).first->second,
                size_of(attribute));
    return cudaSuccess;
  });
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t bytes,
                                     unsigned flags) {
  return hint(pointer, bytes, std::has_single_bit(flags) && flags <= cudaMemAttachSingle, stream);
}

// CUDA 13 gave the plain names to what CUDA 12.2 added as _v2.
#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, cudaMemLocation, unsigned flags,
                                 cudaStream_t stream) {
  return hint(pointer, bytes, flags == 0, stream);
}

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                          cudaMemLocation) {
  return hint(pointer, bytes, is_advice(advice));
}
#else
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int number,
                                 cudaStream_t stream) {
  return hint(pointer, bytes, number == cudaCpuDeviceId || pose().has_device(number), stream);
}

cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int) {
  return hint(pointer, bytes, is_advice(advice));
}

cudaError_t cudaMemPrefetchAsync_v2(const void* pointer, size_t bytes, cudaMemLocation,
                                    unsigned flags, cudaStream_t stream) {
  return hint(pointer, bytes, flags == 0, stream);
}

cudaError_t cudaMemAdvise_v2(const void* pointer, size_t bytes, cudaMemoryAdvise advice,
                             cudaMemLocation) {
  return hint(pointer, bytes, is_advice(advice));
}

OPSWEEP_PER_THREAD(cudaMemPrefetchAsync_v2, _ptsz);
#endif

OPSWEEP_PER_THREAD(cudaMemPrefetchAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamAttachMemAsync, _ptsz);
}
