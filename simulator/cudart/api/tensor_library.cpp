// What a tensor library calls in place of cudaMalloc and cudaMemcpy.
#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

extern "C" {

void* opsweep_sim_allocate_tensor(size_t bytes) {
  return reinterpret_cast<void*>(LockedDevice()->tensors.allocate(bytes));
}

// The library frees a tensor as soon as it has queued the last kernel that uses it.
void opsweep_sim_free_tensor(void* base) {
  const LockedDevice device;
  device->streams.flush();
  device->tensors.release(address_of(base));
}

void opsweep_sim_describe_tensor(const void* base, size_t element_size, const char* label) {
  LockedDevice()->tensors.describe(address_of(base), element_size, label);
}

size_t opsweep_sim_tensor_bytes() { return LockedDevice()->tensors.bytes(); }

size_t opsweep_sim_peak_tensor_bytes(int reset) {
  const LockedDevice device;
  if (reset != 0) device->tensors.reset_peak();
  return device->tensors.peak_bytes();
}

OpsweepSimMapping opsweep_sim_map(const void* address, size_t bytes) {
  const LockedDevice device;
  const Allocation* allocation = device->memory.allocation_at(address_of(address), bytes);
  if (allocation == nullptr || allocation->sparse) return {};
  const auto [host, shadow] = allocation->span.storage_at(address_of(address));
  return {host, shadow, device->tensors.has_garbage(address_of(address)) ? 1 : 0};
}

void opsweep_sim_note_write(const void* address, size_t bytes) {
  if (const void* host = opsweep_sim_map(address, bytes).data)
    LockedDevice()->engine.note_copy(static_cast<const std::byte*>(host), nullptr, bytes);
}

void opsweep_sim_pass_garbage(const void* from, const void* to) {
  LockedDevice()->tensors.pass_garbage(address_of(from), address_of(to));
}
}
