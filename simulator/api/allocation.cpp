// Device, managed and pinned memory.
#include <fmt/core.h>

#include "simulator/runtime/device.hpp"

using namespace opsweep::sim;

namespace {

cudaError_t allocate(void** pointer, size_t bytes, Residence residence) {
  return api_call([&](Device& device) {
    if (pointer == nullptr || bytes == 0) return give(pointer, nullptr);
    const Allocation* allocation = device.memory.allocate(bytes, residence);
    if (allocation != nullptr) return give(pointer, reinterpret_cast<void*>(allocation->span.base));
    if (static_cast<int64_t>(bytes) < 0) {
      device.session.report(
          {"launch_error",
           fmt::format("an allocation asked for {} bytes, which is a negative size cast to size_t",
                       static_cast<int64_t>(bytes))});
      return cudaErrorInvalidValue;
    }
    // A real device may well have the memory, so this is no fault of the launcher's.
    device.session.report(
        {"unsimulated",
         fmt::format("an allocation of {} bytes, where the simulator has {} GiB in all{}", bytes,
                     DeviceMemory::capacity >> 30,
                     bytes < DeviceMemory::capacity
                         ? " and earlier allocations, perhaps leaked, hold the rest"
                         : "")});
    return cudaErrorMemoryAllocation;
  });
}

bool can_free(const Device& device, uint64_t address, bool pinned) {
  const Allocation* allocation = device.memory.allocation_at(address);
  return allocation != nullptr && allocation->span.base == address && !allocation->is_variable &&
         (allocation->residence == Residence::pinned) == pinned;
}

cudaError_t free_when_idle(void* pointer, bool pinned) {
  return api_call([&](Device& device) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (address == 0) return cudaSuccess;
    if (!can_free(device, address, pinned)) return cudaErrorInvalidValue;
    const cudaError_t error = device.streams.synchronise();
    device.memory.release(address);
    return error;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate(pointer, bytes, Residence::device);
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return api_call([&](Device& device) {
    return device.streams.find(stream) == nullptr ? cudaErrorInvalidResourceHandle
                                                  : allocate(pointer, bytes, Residence::device);
  });
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, Residence::managed);
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate(pointer, bytes, Residence::pinned);
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, Residence::pinned);
}

cudaError_t cudaFree(void* pointer) { return free_when_idle(pointer, false); }
cudaError_t cudaFreeHost(void* pointer) { return free_when_idle(pointer, true); }

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api_call([&](Device& device) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (address == 0) return cudaSuccess;
    if (!can_free(device, address, false)) return cudaErrorInvalidValue;
    return device.streams.submit(stream, [&device, address] { device.memory.release(address); });
  });
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* host_pointer,
                                     unsigned /*flags*/) {
  return api_call([&](Device& device) {
    const Allocation* allocation =
        device.memory.allocation_at(reinterpret_cast<uintptr_t>(host_pointer));
    const bool is_pinned = allocation != nullptr && allocation->residence == Residence::pinned;
    return is_pinned ? give(device_pointer, host_pointer) : cudaErrorInvalidValue;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api_call([&](Device& device) {
    static constexpr std::array types{cudaMemoryTypeDevice, cudaMemoryTypeManaged,
                                      cudaMemoryTypeHost};
    cudaPointerAttributes result{};
    if (const Allocation* allocation =
            device.memory.allocation_at(reinterpret_cast<uintptr_t>(pointer))) {
      result.type = types[size_t(allocation->residence)];
      result.devicePointer = const_cast<void*>(pointer);
    } else {
      result.device = cudaInvalidDeviceId;
    }
    if (result.type != cudaMemoryTypeDevice) result.hostPointer = const_cast<void*>(pointer);
    return give(attributes, result);
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return api_call([&](Device& device) {
    give(free, DeviceMemory::capacity - device.memory.bytes_in_use());
    give(total, DeviceMemory::capacity);
    return cudaSuccess;
  });
}

OPSWEEP_PER_THREAD(cudaMallocAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaFreeAsync, _ptsz);
}
