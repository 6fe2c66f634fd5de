// Runs one of PyTorch's own operators on the CPU, in place of its CUDA kernel.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>

#include <vector>

#include "memory.hpp"

namespace opsweep::backend {

inline void copy_layout(const at::Tensor& to, const at::Tensor& from) {
  to.unsafeGetTensorImpl()->set_sizes_and_strides(from.sizes(), from.strides(),
                                                  from.storage_offset());
}

inline at::Tensor view_like(const at::Tensor& model, c10::Storage storage,
                            c10::DispatchKeySet keys) {
  at::Tensor view =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  copy_layout(view, model);
  view._set_conj(model.is_conj());
  view._set_neg(model.is_neg());
  return view;
}

inline c10::Storage borrow(void* host, size_t bytes, bool resizable) {
  return {c10::Storage::use_byte_size_t(), bytes, c10::DataPtr(host, c10::kCPU),
          c10::GetCPUAllocator(), resizable};
}

// The operator gets CPU tensors over the simulator's own bytes, so they alias as its arguments do.
class HostCall {
 public:
  void run(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
    finish();
    const c10::FunctionSchema& schema = op.schema();
    const std::string& name = schema.name();
    // Batch norm updates its running statistics, though its schema does not say so.
    const bool writes_all = name.find("batch_norm") != name.npos;
    size_t at = stack.size() - schema.arguments().size();
    for (const c10::Argument& argument : schema.arguments()) {
      is_written_ = writes_all || (argument.alias_info() && argument.alias_info()->isWrite());
      stack[at] = convert(stack[at], [&](const at::Tensor& tensor) { return to_host(tensor); });
      ++at;
    }

    if (op.hasTag(at::Tag::pointwise) || name == "aten::cat" || name.ends_with("mm"))
      check_one_device();

    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);

    const bool stores_values = name != "aten::resize_" && name != "aten::set_";
    for (const Argument& argument : written_) write_back(argument, stores_values);
    for (at = stack.size() - schema.returns().size(); at < stack.size(); ++at) {
      leaves_device_ |= stack[at].isScalar();
      stack[at] = convert(stack[at], [&](const at::Tensor& tensor) { return to_device(tensor); });
    }
    if (leaves_device_ && read_garbage_ != nullptr)
      opsweep_sim_pass_garbage(read_garbage_, nullptr);
  }

 private:
  struct Argument {
    at::Tensor on_device, on_host;
  };
  struct SharedStorage {
    c10::Storage on_device, on_host;
    std::optional<c10::DispatchKeySet> keys{};  // for views of it; empty if the operator made it
  };

  template <class Convert>
  c10::IValue convert(const c10::IValue& value, const Convert& tensor) {
    if (value.isTensor()) return value.toTensor().defined() ? tensor(value.toTensor()) : value;
    if (value.isDevice() && value.toDevice().is_cuda()) return c10::Device(c10::kCPU);
    if (value.isStorage() && value.toStorage().device().is_cuda())
      return host_storage(value.toStorage(), c10::DispatchKeySet(c10::DispatchKey::CUDA));
    if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue& item : value.toListRef()) list.push_back(convert(item, tensor));
    return list;
  }

  c10::Storage host_storage(const c10::Storage& storage, c10::DispatchKeySet keys) {
    for (const SharedStorage& known : storages_) {
      if (known.on_device.is_alias_of(storage)) return known.on_host;
    }
    void* host = map(storage.data(), storage.nbytes()).data;
    storages_.push_back({storage, borrow(host, storage.nbytes(), storage.resizable()), keys});
    return storages_.back().on_host;
  }

  at::Tensor to_host(const at::Tensor& tensor) {
    leaves_device_ |= is_written_ && (!tensor.is_cuda() || tensor.scalar_type() == at::kBool);
    at::Tensor on_host = tensor;
    if (tensor.is_cuda()) {
      on_host = view_like(tensor, host_storage(tensor.storage(), tensor.key_set()),
                          c10::DispatchKeySet(c10::DispatchKey::CPU));
      if (has_garbage(tensor)) {
        garbage_ = tensor.storage().data();
        if (!is_written_) read_garbage_ = garbage_;
      }
      if (is_written_) written_.push_back({tensor, on_host});
    }
    arguments_.push_back({tensor, on_host});
    return on_host;
  }

  // The CPU's kernel would accept this mistake, and a GPU's would not.
  void check_one_device() const {
    for (const Argument& argument : arguments_) {
      TORCH_CHECK(argument.on_device.is_cuda() || argument.on_device.dim() == 0,
                  "Expected all tensors to be on the same device, but found at least two devices, "
                  "cuda:0 and cpu!");
    }
  }

  static bool has_garbage(const at::Tensor& tensor) {
    const OpsweepSimMapping mapping = map(tensor.storage().data(), tensor.storage().nbytes());
    bool differs = false;
    if (mapping.has_garbage == 0) return differs;
    for_each_run(tensor, [&](int64_t offset, int64_t bytes) {
      differs |= std::memcmp(static_cast<char*>(mapping.data) + offset,
                             static_cast<char*>(mapping.shadow) + offset, bytes) != 0;
    });
    return differs;
  }

  // Allocates it, or makes it grow, where the operator did so on the host.
  SharedStorage device_storage(const c10::Storage& on_host) {
    const size_t bytes = on_host.nbytes();
    for (const SharedStorage& known : storages_) {
      if (!known.on_host.is_alias_of(on_host)) continue;
      if (const c10::Storage& storage = known.on_device; bytes > storage.nbytes()) {
        c10::DataPtr larger = allocator->allocate(bytes);
        allocator->copy_data(larger.get(), storage.data(), storage.nbytes());
        storage.set_data_ptr_noswap(std::move(larger));
        storage.set_nbytes(bytes);
      }
      return known;
    }
    storages_.push_back({{c10::Storage::use_byte_size_t(), bytes, allocator, true}, on_host});
    return storages_.back();
  }

  void write_back(const Argument& argument, bool stores_values) {
    const auto& [on_device, on_host] = argument;
    const c10::Storage storage = device_storage(on_host.storage()).on_device;
    if (!storage.is_alias_of(on_device.storage()))
      on_device.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
    if (on_device.sizes() != on_host.sizes() || on_device.strides() != on_host.strides() ||
        on_device.storage_offset() != on_host.storage_offset()) {
      copy_layout(on_device, on_host);
      described(on_device);
    }
    if (stores_values) store(on_host, storage);
  }

  at::Tensor to_device(const at::Tensor& result) {
    for (const auto& [on_device, on_host] : arguments_) {
      if (on_host.is_same(result)) return on_device;
    }
    TORCH_CHECK_NOT_IMPLEMENTED(
        result.has_storage() && !result.is_quantized() && !result.is_nested(),
        "its result is not a plain strided tensor");
    const SharedStorage storage = device_storage(result.storage());
    if (storage.keys) {
      at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
          c10::TensorImpl::VIEW, c10::Storage(storage.on_device), *storage.keys, result.dtype());
      copy_layout(view, result);
      return view;
    }
    leaves_device_ |= result.scalar_type() == at::kBool;
    store(result, storage.on_device);
    return described(
        view_like(result, storage.on_device, c10::DispatchKeySet(c10::DispatchKey::CUDA)));
  }

  // What an operator writes is initialised. But garbage is a NaN, so where the operator was given
  // some, the NaNs in its result are garbage still.
  void store(const at::Tensor& values, const c10::Storage& storage) const {
    const OpsweepSimMapping mapping = map(storage.data(), storage.nbytes());
    const auto* source = static_cast<const char*>(values.storage().data());
    for_each_run(values, [&](int64_t offset, int64_t bytes) {
      for (void* target : {mapping.data, mapping.shadow}) {
        if (target != nullptr && target != source)
          std::memcpy(static_cast<char*>(target) + offset, source + offset, bytes);
      }
      opsweep_sim_note_write(static_cast<const char*>(storage.data()) + offset, bytes);
    });
    if (garbage_ == nullptr || mapping.shadow == nullptr || !values.is_floating_point() ||
        values.itemsize() == 1)
      return;
    view_like(values, borrow(mapping.shadow, storage.nbytes(), false), values.key_set())
        .masked_fill_(values.isnan(), 1);
    opsweep_sim_pass_garbage(garbage_, storage.data());
  }

  std::vector<Argument> arguments_, written_;
  std::vector<SharedStorage> storages_;
  bool is_written_ = false;             // of the argument that is being converted
  const void* garbage_ = nullptr;       // an argument that holds a kernel's garbage
  const void* read_garbage_ = nullptr;  // such an argument that the operator only reads
  bool leaves_device_ = false;          // as a copy to the host, a number or a comparison's result
};

inline void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  try {
    HostCall().run(op, *stack);
  } catch (const c10::NotImplementedError& error) {
    const std::string why = error.what_without_backtrace();
    const std::string what = op.schema().name() + ", which PyTorch cannot run on the CPU (" +
                             why.substr(0, why.find(". ")) + ")";
    opsweep_sim_refuse(what.c_str());
    TORCH_CHECK_NOT_IMPLEMENTED(false, "the opsweep simulator cannot run ", what);
  }
}

}  // namespace opsweep::backend
