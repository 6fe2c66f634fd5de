// The one simulated device, and the frame around each call of CUDA's API.
#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <new>

#include "simulator/ptx/unsimulated.hpp"
#include "simulator/runtime/registry.hpp"
#include "simulator/runtime/session.hpp"
#include "simulator/runtime/streams.hpp"

namespace opsweep::sim {

// The limits of sm_80.
inline constexpr Dim3 max_block{1024, 1024, 64};
inline constexpr Dim3 max_grid{0x7fffffff, 65535, 65535};
inline constexpr int compute_capability = 80;
inline constexpr int default_block_shared_bytes = 48 << 10;
inline constexpr int max_block_shared_bytes = 163 << 10;
inline constexpr int reserved_block_shared_bytes = 1 << 10;
inline constexpr int multiprocessor_shared_bytes = 164 << 10;
inline constexpr int multiprocessor_threads = 2048;
inline constexpr int multiprocessor_blocks = 32;

struct Device {
  std::recursive_mutex mutex;
  DeviceMemory memory;
  Registry registry{memory};
  Session session{memory};
  Streams streams{session};
};

// Holds the device's lock while it lives.
class LockedDevice {
 public:
  LockedDevice();
  Device* operator->() const { return &device_; }
  Device& operator*() const { return device_; }

 private:
  Device& device_;
  std::lock_guard<std::recursive_mutex> lock_;
};

// This host thread's, for cudaGetLastError.
cudaError_t& last_error();

// Runs `body` on the device unless a fault has broken it, and records an error that it returns.
template <class Body>
cudaError_t api_call(const Body& body) {
  const LockedDevice device;
  cudaError_t error = device->streams.lasting_error();
  try {
    if (error == cudaSuccess) error = body(*device);
  } catch (const Unsimulated& lack) {
    device->session.report({"unsimulated", lack.what()});
    error = cudaErrorNotSupported;
  } catch (const std::bad_alloc&) {
    device->session.report({"unsimulated", "a call that needs more memory than the host has"});
    error = cudaErrorMemoryAllocation;
  }
  if (error != cudaSuccess) last_error() = error;
  return error;
}

// Sets an API call's output.
template <class T, class Value>
cudaError_t give(T* output, const Value& value) {
  if (output == nullptr) return cudaErrorInvalidValue;
  *output = value;
  return cudaSuccess;
}

}  // namespace opsweep::sim

// The name that nvcc uses for `name` under --default-stream per-thread.
#define OPSWEEP_PER_THREAD(name, suffix) [[gnu::alias(#name)]] decltype(name) name##suffix
