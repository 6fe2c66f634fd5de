// The one simulated device, and the wrapper around each call of CUDA's API.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <mutex>
#include <set>

#include "simulator/cudart/pose.hpp"
#include "simulator/cudart/registry.hpp"
#include "simulator/cudart/streams.hpp"
#include "simulator/cudart/tensors.hpp"
#include "simulator/opsweep_sim.h"

namespace opsweep::sim {

inline constexpr int pitch_alignment = 512;
inline constexpr int greatest_priority = -5;  // of a stream; the least is 0

// Pools differ only in their attributes, and those change nothing.
using MemoryPool = std::map<cudaMemPoolAttr, uint64_t>;
inline cudaMemPool_t default_pool() { return reinterpret_cast<cudaMemPool_t>(0x100); }

// What a launcher may set and read back.
struct DeviceSettings {
  unsigned flags = cudaDeviceMapHost;
  cudaFuncCache cache = cudaFuncCachePreferNone;
  std::map<cudaLimit, size_t> limits{
      {cudaLimitStackSize, 1 << 10},        {cudaLimitPrintfFifoSize, 1 << 20},
      {cudaLimitMallocHeapSize, 8 << 20},   {cudaLimitDevRuntimePendingLaunchCount, 2048},
      {cudaLimitMaxL2FetchGranularity, 64}, {cudaLimitPersistingL2CacheSize, 0}};
  std::map<cudaMemPool_t, MemoryPool> pools{{default_pool(), {}}};
  cudaMemPool_t current_pool = default_pool();
};

struct Graphs {
  std::map<cudaGraph_t, std::shared_ptr<const Graph>> captured;
  std::map<cudaGraphExec_t, Executable> executables;
  // By address: what a launch has allocated, and nothing has been told to free.
  std::map<uint64_t, std::shared_ptr<GraphAllocation>> unfreed;
};

void pass_finding(const Finding& finding, OpsweepSimFindingSink sink, void* context);

struct Device {
  // Passes a finding to the case's callback. Outside a case, and under the pose
  // bounds=allocation, faults are printed to stderr.
  void deliver(const Finding& finding);
  int compute_capability() const {
    return pose().architecture.value_or(engine.architecture().compute_capability);
  }

  std::recursive_mutex mutex;
  OpsweepSimCase current_case{};
  OpsweepSimObserver observer{};
  Engine engine{{.on_finding = [this](const Finding& finding) { deliver(finding); }}};
  DeviceMemory& memory = engine.memory();
  Registry registry{engine};
  Tensors tensors{engine};
  std::vector<Finding> kept_findings;
  StreamChecker stream_checker{memory, engine};
  Streams streams{engine, stream_checker};
  std::set<uint64_t> queued_frees;  // allocations that cudaFreeAsync has been given
  DeviceSettings settings;
  Graphs graphs;
  uintptr_t graphs_made = 0;
  uint64_t launches = 0;        // so far, for %gridid
  bool checks_targets = false;  // since opsweep_sim_configure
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

// The calling host thread's last error, for cudaGetLastError.
cudaError_t& last_error();

// Runs `body` unless the device has a sticky error, and records any error for cudaGetLastError.
template <class Body>
cudaError_t api_call(const Body& body) {
  const LockedDevice device;
  cudaError_t error = device->streams.sticky_error();
  if (error == cudaSuccess) {
    const Status status = catch_faults(device->engine, "a call", [&] { error = body(*device); });
    if (status != Status::success) error = error_for(status);
  }
  if (error != cudaSuccess) last_error() = error;
  return error;
}

// An API call that takes a device's number.
template <class Body>
cudaError_t device_call(int number, const Body& body) {
  return api_call([&](Device& device) {
    return pose().has_device(number) ? body(device) : cudaErrorInvalidDevice;
  });
}

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Sets an API call's output.
template <class T, class Value>
cudaError_t set_output(T* output, const Value& value) {
  if (output == nullptr) return cudaErrorInvalidValue;
  *output = value;
  return cudaSuccess;
}

template <auto function, class... Arguments>
cudaError_t call_per_thread(Arguments... arguments) {
  const PerThreadDefault scope;
  return function(arguments...);
}

}  // namespace opsweep::sim

// Exports `name` as nvcc calls it under --default-stream per-thread. An indirect function can stand
// for a template's instance, so no parameter list is written twice.
#define OPSWEEP_PER_THREAD(name, suffix)                                     \
  decltype(&name) resolve_##name##suffix() { return call_per_thread<name>; } \
  [[gnu::ifunc("resolve_" #name #suffix)]] decltype(name) name##suffix
