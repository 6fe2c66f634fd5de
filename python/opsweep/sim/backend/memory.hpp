// PyTorch's cuda tensors, in the simulator's memory.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <opsweep_sim.h>

#include <cstring>

namespace opsweep::backend {

inline const c10::Device device(c10::kCUDA, 0);

inline void check_device(std::optional<c10::Device> wanted) {
  TORCH_CHECK(!wanted || wanted->index() <= 0, "the opsweep simulator has one device, and no ",
              *wanted);
}

// Runs the kernels that are queued, and throws if one of them faults.
inline void finish() {
  const char* error = opsweep_sim_finish();
  TORCH_CHECK(error == nullptr, "CUDA error: ", error, ", on the opsweep simulator");
}

inline OpsweepSimMapping map(const void* address, size_t bytes) {
  if (bytes == 0) return {};
  const OpsweepSimMapping mapping = opsweep_sim_map(address, bytes);
  TORCH_CHECK(mapping.data != nullptr, "a cuda tensor is not in the simulator's memory");
  return mapping;
}

// It caches nothing: each tensor is a fresh allocation of its exact size, full of poison.
struct Allocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* base = bytes != 0 ? opsweep_sim_allocate_tensor(bytes) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || base != nullptr,
                     "the opsweep simulator has no room for a tensor of ", bytes, " bytes");
    return {base, base, opsweep_sim_free_tensor, device};
  }
  c10::DeleterFnPtr raw_deleter() const override { return opsweep_sim_free_tensor; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    if (bytes == 0) return;
    finish();
    const OpsweepSimMapping source = map(from, bytes), target = map(to, bytes);
    std::memcpy(target.data, source.data, bytes);
    std::memcpy(target.shadow, source.shadow != nullptr ? source.shadow : source.data, bytes);
    opsweep_sim_note_write(to, bytes);
    opsweep_sim_pass_garbage(from, to);
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex /*index*/) override { opsweep_sim_peak_tensor_bytes(1); }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex /*index*/) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0].current = static_cast<int64_t>(opsweep_sim_tensor_bytes());
    stats.allocated_bytes[0].peak = static_cast<int64_t>(opsweep_sim_peak_tensor_bytes(0));
    stats.reserved_bytes = stats.active_bytes = stats.requested_bytes = stats.allocated_bytes;
    return stats;
  }
};

// Never destroyed, since tensors outlive this library's statics.
inline Allocator* const allocator = new Allocator;

inline at::Tensor described(at::Tensor tensor) {
  opsweep_sim_describe_tensor(tensor.storage().data(), tensor.itemsize(), nullptr);
  return tensor;
}

inline at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                        std::optional<at::Layout> /*layout*/, std::optional<at::Device> wanted,
                        std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format) {
  check_device(wanted);
  return described(at::detail::empty_generic(sizes, allocator,
                                             c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                             c10::dtype_or_default(dtype), format));
}

inline at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                                std::optional<at::ScalarType> dtype,
                                std::optional<at::Layout> /*layout*/,
                                std::optional<at::Device> wanted, std::optional<bool> /*pinned*/) {
  check_device(wanted);
  return described(at::detail::empty_strided_generic(sizes, strides, allocator,
                                                     c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                                     c10::dtype_or_default(dtype)));
}

// Calls `visit(offset, bytes)` for the parts of its storage that a tensor covers.
template <class Visit>
void for_each_run(const at::Tensor& tensor, const Visit& visit) {
  if (tensor.numel() == 0) return;
  const int64_t size = tensor.element_size();
  if (tensor.is_non_overlapping_and_dense())
    return visit(tensor.storage_offset() * size, tensor.numel() * size);
  const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  const auto walk = [&](const auto& self, size_t axis, int64_t element) -> void {
    if (axis == sizes.size()) return visit(element * size, size);
    if (axis + 1 == sizes.size() && strides[axis] == 1)
      return visit(element * size, sizes[axis] * size);
    for (int64_t i = 0; i < (strides[axis] == 0 ? 1 : sizes[axis]); ++i)
      self(self, axis + 1, element + i * strides[axis]);
  };
  walk(walk, 0, tensor.storage_offset());
}

}  // namespace opsweep::backend
