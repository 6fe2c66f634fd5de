// Device, managed and pinned memory.
#include <fmt/core.h>

#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

namespace {

cudaError_t allocate(void** pointer, size_t bytes, MemoryKind memory_kind) {
  return api_call([&](Device& device) {
    if (pointer == nullptr || bytes == 0) return set_output(pointer, nullptr);
    const auto try_allocating = [&] {
      const bool is_sparse = memory_kind == MemoryKind::device && device.memory.is_sparse();
      return is_sparse ? device.memory.allocate_sparse(bytes)
                       : device.memory.allocate(bytes, memory_kind);
    };
    const Allocation* allocation = try_allocating();
    if (allocation == nullptr && !device.queued_frees.empty()) {
      device.streams.flush();
      allocation = try_allocating();
    }
    if (allocation != nullptr)
      return set_output(pointer, reinterpret_cast<void*>(allocation->span.base));
    if (static_cast<int64_t>(bytes) < 0) {
      device.engine.report(
          {FindingKind::launch_error,
           fmt::format("an allocation asked for {} bytes, which is a negative size cast to size_t",
                       static_cast<int64_t>(bytes))});
      return cudaErrorInvalidValue;
    }
    // A real device may well have the memory, so this is no fault of the launcher's.
    device.engine.report(
        {FindingKind::unsimulated,
         fmt::format("an allocation of {} bytes, where the simulator has {} GiB in all{}", bytes,
                     DeviceMemory::capacity >> 30,
                     bytes < DeviceMemory::capacity
                         ? " and earlier allocations, perhaps leaked, hold the rest"
                         : "")});
    return cudaErrorMemoryAllocation;
  });
}

// For the calls that take no stream, and so cannot be captured.
cudaError_t allocate_now(std::string_view call, void** pointer, size_t bytes,
                         MemoryKind memory_kind) {
  return api_call([&](Device& device) {
    const cudaError_t error = device.streams.forbid_if_unsafe(call);
    return error != cudaSuccess ? error : allocate(pointer, bytes, memory_kind);
  });
}

bool can_free(const Device& device, uint64_t address, bool pinned) {
  const Allocation* allocation = device.memory.allocation_at(address);
  return allocation != nullptr && allocation->span.base == address && !allocation->is_variable &&
         !allocation->span.is_watched &&
         (allocation->memory_kind == MemoryKind::pinned) == pinned &&
         !GraphAllocation::owns(*allocation) && !device.queued_frees.contains(address);
}

cudaError_t free_when_idle(std::string_view call, void* pointer, bool pinned) {
  return api_call([&](Device& device) {
    const uint64_t address = address_of(pointer);
    if (address == 0) return cudaSuccess;
    if (const cudaError_t error = device.streams.forbid_if_unsafe(call)) return error;
    if (!pinned && device.graphs.unfreed.contains(address)) {
      const cudaError_t error = device.streams.synchronise();
      device.graphs.unfreed.extract(address).mapped()->unmap();
      return error;
    }
    if (!can_free(device, address, pinned)) return cudaErrorInvalidValue;
    const cudaError_t error = device.streams.synchronise();
    device.memory.release(address);
    return error;
  });
}

cudaError_t allocate_in_order(std::string_view call, void** pointer, size_t bytes,
                              cudaStream_t stream) {
  return api_call([&](Device& device) {
    if (device.streams.find(stream) == nullptr) return cudaErrorInvalidResourceHandle;
    const cudaError_t error = allocate(pointer, bytes, MemoryKind::device);
    if (error != cudaSuccess || bytes == 0) return error;
    // Until the stream reaches this point, the memory may still belong to earlier work.
    const uint64_t address = address_of(*pointer);
    std::shared_ptr<GraphAllocation> node;
    if (Capture* capture = device.streams.capture_of(stream)) {
      node = capture->graph.allocated.emplace_back(
          std::make_shared<GraphAllocation>(device.memory, address));
    }
    const auto work = [&device, call, address, bytes, node](auto /*observers*/) {
      if (node) node->renew();
      device.stream_checker.on_api_call(call, AccessKind::allocate, address, bytes);
    };
    return device.streams.submit(stream, {Task::Kind::bookkeeping, work});
  });
}

// The allocation of a graph that a free on this stream would be of, or null.
std::shared_ptr<GraphAllocation> graph_allocation_at(Device& device, uint64_t address,
                                                     const Capture* capture) {
  const auto is_there = [&](const auto& node) { return node->base() == address; };
  if (capture != nullptr) {
    const Graph& graph = capture->graph;
    if (std::ranges::any_of(graph.freed, is_there)) return nullptr;
    const auto own = std::ranges::find_if(graph.allocated, is_there);
    if (own != graph.allocated.end()) return *own;
    for (const auto& [handle, other] : device.graphs.captured) {
      const auto found = std::ranges::find_if(other->allocated, is_there);
      if (found != other->allocated.end()) return *found;
    }
  }
  const auto unfreed = device.graphs.unfreed.find(address);
  return unfreed != device.graphs.unfreed.end() ? unfreed->second : nullptr;
}

cudaError_t free_graph_allocation(Device& device, uint64_t address, cudaStream_t stream) {
  Capture* capture = device.streams.capture_of(stream);
  const std::shared_ptr<GraphAllocation> node = graph_allocation_at(device, address, capture);
  if (!node) {
    device.engine.report({FindingKind::launch_error,
                          "cudaFreeAsync in a capture was given memory that no graph allocated, or "
                          "that is freed already"});
    return cudaErrorInvalidValue;
  }
  if (capture != nullptr) {
    capture->graph.freed.push_back(node);
  } else {
    device.graphs.unfreed.erase(address);
  }
  const auto work = [&device, node](auto /*observers*/) {
    device.stream_checker.on_api_call("cudaFreeAsync", AccessKind::free, node->base(),
                                      node->bytes());
    node->unmap();
  };
  return device.streams.submit(stream, {Task::Kind::bookkeeping, work});
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate_now("cudaMalloc", pointer, bytes, MemoryKind::device);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return api_call([&](Device&) {
    size_t bytes = 0;
    if (pitch == nullptr || width > INT32_MAX) return cudaErrorInvalidValue;
    *pitch = round_up(width, pitch_alignment);
    if (__builtin_mul_overflow(*pitch, height, &bytes)) return cudaErrorInvalidValue;
    return allocate_now("cudaMallocPitch", pointer, bytes, MemoryKind::device);
  });
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return allocate_in_order("cudaMallocAsync", pointer, bytes, stream);
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return api_call([&](Device& device) {
    if (!device.settings.pools.contains(pool)) return cudaErrorInvalidValue;
    return allocate_in_order("cudaMallocFromPoolAsync", pointer, bytes, stream);
  });
}

// With concurrent managed access, a kernel may use the memory however it is attached.
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
    return last_error() = cudaErrorInvalidValue;
  return allocate_now("cudaMallocManaged", pointer, bytes, MemoryKind::managed);
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate_now("cudaMallocHost", pointer, bytes, MemoryKind::pinned);
}

// With unified addressing, all pinned memory is portable and mapped.
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  constexpr unsigned known =
      cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
  if ((flags & ~known) != 0) return last_error() = cudaErrorInvalidValue;
  return allocate_now("cudaHostAlloc", pointer, bytes, MemoryKind::pinned);
}

cudaError_t cudaFree(void* pointer) { return free_when_idle("cudaFree", pointer, false); }
cudaError_t cudaFreeHost(void* pointer) { return free_when_idle("cudaFreeHost", pointer, true); }

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api_call([&](Device& device) {
    const uint64_t address = address_of(pointer);
    if (address == 0) return cudaSuccess;
    if (device.streams.capture_of(stream) != nullptr || device.graphs.unfreed.contains(address))
      return free_graph_allocation(device, address, stream);
    if (!can_free(device, address, false)) return cudaErrorInvalidValue;
    if (device.streams.find(stream) == nullptr) return cudaErrorInvalidResourceHandle;
    const Allocation& allocation = *device.memory.allocation_at(address);
    // Freed at once: the stream checker would take the reuse of a managed address for a conflict.
    if (allocation.memory_kind == MemoryKind::managed)
      return free_when_idle("cudaFreeAsync", pointer, false);
    const auto work = [&device, address, bytes = allocation.span.bytes](auto /*observers*/) {
      device.stream_checker.on_api_call("cudaFreeAsync", AccessKind::free, address, bytes);
      device.queued_frees.erase(address);
      device.memory.release(address);
    };
    device.queued_frees.insert(address);
    const cudaError_t error = device.streams.submit(stream, {Task::Kind::bookkeeping, work});
    if (error != cudaSuccess) device.queued_frees.erase(address);
    return error;
  });
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* host_pointer, unsigned flags) {
  return api_call([&](Device& device) {
    const Allocation* allocation = device.memory.allocation_at(address_of(host_pointer));
    const bool is_pinned = allocation != nullptr && allocation->memory_kind == MemoryKind::pinned;
    return is_pinned && flags == 0 ? set_output(device_pointer, host_pointer)
                                   : cudaErrorInvalidValue;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api_call([&](Device& device) {
    static constexpr std::array types{cudaMemoryTypeDevice, cudaMemoryTypeManaged,
                                      cudaMemoryTypeHost};
    cudaPointerAttributes result{};
    if (const Allocation* allocation = device.memory.allocation_at(address_of(pointer))) {
      result.type = types[size_t(allocation->memory_kind)];
      result.device = current_device();
      result.devicePointer = const_cast<void*>(pointer);
    } else {
      result.device = cudaInvalidDeviceId;
    }
    if (result.type != cudaMemoryTypeDevice) result.hostPointer = const_cast<void*>(pointer);
    return set_output(attributes, result);
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return api_call([&](Device& device) {
    set_output(free, DeviceMemory::capacity - device.memory.bytes_in_use());
    set_output(total, DeviceMemory::capacity);
    return cudaSuccess;
  });
}

OPSWEEP_PER_THREAD(cudaMallocAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMallocFromPoolAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaFreeAsync, _ptsz);
}
