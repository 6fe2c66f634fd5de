// Copies and fills.
#include <fmt/core.h>

#include <cstring>

#include "simulator/runtime/device.hpp"

using namespace opsweep::sim;

namespace {

enum class Side : uint8_t { host, device, either };

// One end of a copy, or the target of a fill.
struct End {
  const void* pointer;
  Side side;
  bool is_written;
};

// The host's view of an end, or null once the reason is reported. A range that leaves its tensor
// and not its allocation is reported and goes ahead, as it would on a GPU.
std::byte* resolve(Device& device, std::string_view call, const End& end, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(end.pointer);
  const Allocation* allocation = device.memory.allocation_at(address);
  const bool on_device = address >= device_window;
  const bool on_host = !on_device && allocation == nullptr;
  if (address == 0 || (on_device && end.side == Side::host) ||
      (on_host && end.side == Side::device)) {
    device.session.report(
        {"launch_error", fmt::format("{} was given a {} pointer as its {}{}", call,
                                     address == 0 ? "null"
                                     : on_device  ? "device"
                                                  : "host",
                                     end.side == Side::either ? ""
                                     : end.side == Side::host ? "host "
                                                              : "device ",
                                     end.is_written ? "destination" : "source")});
    return nullptr;
  }
  if (on_host) return static_cast<std::byte*>(const_cast<void*>(end.pointer));

  const auto report = [&](const char* kind) {
    device.session.report(
        {kind, fmt::format("{} {} {} bytes at {}", call, end.is_written ? "wrote" : "read", bytes,
                           describe_address(address, device.memory.nearest(address)))});
  };
  const Span* span = device.memory.find(address, bytes);
  if (span == nullptr) {
    report("out_of_bounds");
  } else if (end.is_written && span->is_input) {
    report("input_written");
  }
  if (allocation == nullptr || !allocation->span.holds(address, bytes)) return nullptr;
  return allocation->span.host + (address - allocation->span.base);
}

cudaError_t copy(std::string_view call, void* to, const void* from, size_t bytes,
                 cudaMemcpyKind kind, cudaStream_t stream) {
  return api_call([&](Device& device) {
    if (kind > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (bytes == 0) return cudaSuccess;
    const auto side = [&](cudaMemcpyKind crossing) {
      if (kind == cudaMemcpyDefault) return Side::either;
      return kind == crossing || kind == cudaMemcpyDeviceToDevice ? Side::device : Side::host;
    };
    std::byte* target = resolve(device, call, {to, side(cudaMemcpyHostToDevice), true}, bytes);
    if (target == nullptr) return cudaErrorInvalidValue;
    const std::byte* source =
        resolve(device, call, {from, side(cudaMemcpyDeviceToHost), false}, bytes);
    if (source == nullptr) return cudaErrorInvalidValue;
    return device.streams.submit(stream, [=] { std::memmove(target, source, bytes); });
  });
}

cudaError_t fill(std::string_view call, void* to, int value, size_t bytes, cudaStream_t stream) {
  return api_call([&](Device& device) {
    if (bytes == 0) return cudaSuccess;
    std::byte* target = resolve(device, call, {to, Side::device, true}, bytes);
    if (target == nullptr) return cudaErrorInvalidValue;
    return device.streams.submit(stream, [=] { std::memset(target, value, bytes); });
  });
}

cudaError_t then_wait(cudaError_t error) {
  if (error != cudaSuccess) return error;
  return api_call([](Device& device) { return device.streams.synchronise(nullptr); });
}

template <class Use>
cudaError_t with_symbol(const void* symbol, const Use& use) {
  return api_call([&](Device& device) {
    const Span* variable = device.registry.find_variable(symbol);
    return variable == nullptr ? cudaErrorInvalidSymbol : use(*variable);
  });
}

cudaError_t copy_to_symbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                           cudaMemcpyKind kind, cudaStream_t stream) {
  return with_symbol(symbol, [&](const Span& variable) {
    return copy("cudaMemcpyToSymbol", reinterpret_cast<void*>(variable.base + offset), from, bytes,
                kind, stream);
  });
}

cudaError_t copy_from_symbol(void* to, const void* symbol, size_t bytes, size_t offset,
                             cudaMemcpyKind kind, cudaStream_t stream) {
  return with_symbol(symbol, [&](const Span& variable) {
    return copy("cudaMemcpyFromSymbol", to, reinterpret_cast<void*>(variable.base + offset), bytes,
                kind, stream);
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return then_wait(copy("cudaMemcpy", to, from, bytes, kind, nullptr));
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy("cudaMemcpyAsync", to, from, bytes, kind, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return fill("cudaMemset", to, value, bytes, nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return fill("cudaMemsetAsync", to, value, bytes, stream);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return then_wait(copy_to_symbol(symbol, from, bytes, offset, kind, nullptr));
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_to_symbol(symbol, from, bytes, offset, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return then_wait(copy_from_symbol(to, symbol, bytes, offset, kind, nullptr));
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_from_symbol(to, symbol, bytes, offset, kind, stream);
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return with_symbol(symbol, [&](const Span& variable) {
    return give(pointer, reinterpret_cast<void*>(variable.base));
  });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return with_symbol(symbol, [&](const Span& variable) { return give(bytes, variable.bytes); });
}

OPSWEEP_PER_THREAD(cudaMemcpy, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpyAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemset, _ptds);
OPSWEEP_PER_THREAD(cudaMemsetAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemcpyToSymbol, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpyToSymbolAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemcpyFromSymbol, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpyFromSymbolAsync, _ptsz);
}
