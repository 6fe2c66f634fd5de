// Copies and fills.
#include <fmt/core.h>

#include <algorithm>

#include "simulator/cudart/api/transfers.hpp"

using namespace opsweep::sim;

namespace {

// For the calls that take no stream, such as cudaMemcpy.
constexpr Submission synchronous{nullptr, true};

template <class Use>
cudaError_t with_symbol(const void* symbol, const Use& use) {
  return api_call([&](Device& device) {
    const Span* variable = device.registry.find_variable(symbol);
    return variable == nullptr ? cudaErrorInvalidSymbol : use(*variable);
  });
}

cudaError_t copy_to_symbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                           cudaMemcpyKind kind, Submission submission) {
  return with_symbol(symbol, [&](const Span& variable) {
    return copy("cudaMemcpyToSymbol", {reinterpret_cast<void*>(variable.base + offset)}, {from},
                {bytes}, kind, submission);
  });
}

cudaError_t copy_from_symbol(void* to, const void* symbol, size_t bytes, size_t offset,
                             cudaMemcpyKind kind, Submission submission) {
  return with_symbol(symbol, [&](const Span& variable) {
    return copy("cudaMemcpyFromSymbol", {to}, {reinterpret_cast<void*>(variable.base + offset)},
                {bytes}, kind, submission);
  });
}

// Runs `transfer` if rows of `width` bytes fit in `pitch`, and otherwise reports a launch error.
template <class Transfer>
cudaError_t if_rows_fit(std::string_view call, size_t width, size_t pitch, cudaError_t otherwise,
                        const Transfer& transfer) {
  return api_call([&](Device& device) {
    if (width <= pitch) return transfer();
    device.engine.report(
        {FindingKind::launch_error,
         fmt::format("{} was given rows of {} bytes and a pitch of {}", call, width, pitch)});
    return otherwise;
  });
}

cudaError_t copy_2d(std::string_view call, PitchedPointer to, PitchedPointer from, Extent extent,
                    cudaMemcpyKind kind, Submission submission) {
  return if_rows_fit(call, extent.width, std::min(to.pitch, from.pitch), cudaErrorInvalidPitchValue,
                     [&] { return copy(call, to, from, extent, kind, submission); });
}

cudaError_t fill_2d(std::string_view call, PitchedPointer to, int value, Extent extent,
                    Submission submission) {
  return if_rows_fit(call, extent.width, extent.height > 1 ? to.pitch : extent.width,
                     cudaErrorInvalidValue,
                     [&] { return fill(call, to, value, extent, submission); });
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy("cudaMemcpy", {to}, {from}, {bytes}, kind, synchronous);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy("cudaMemcpyAsync", {to}, {from}, {bytes}, kind, {stream});
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_2d("cudaMemcpy2D", {to, to_pitch}, {from, from_pitch}, {width, height}, kind,
                 synchronous);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return copy_2d("cudaMemcpy2DAsync", {to, to_pitch}, {from, from_pitch}, {width, height}, kind,
                 {stream});
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                size_t bytes, cudaStream_t stream) {
  if (!pose().has_device(to_device) || !pose().has_device(from_device))
    return last_error() = cudaErrorInvalidDevice;
  return copy("cudaMemcpyPeerAsync", {to}, {from}, {bytes}, cudaMemcpyDeviceToDevice, {stream});
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return fill("cudaMemset", {to}, value, {bytes}, synchronous);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return fill("cudaMemsetAsync", {to}, value, {bytes}, {stream});
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return fill_2d("cudaMemset2D", {to, pitch}, value, {width, height}, synchronous);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill_2d("cudaMemset2DAsync", {to, pitch}, value, {width, height}, {stream});
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return copy_to_symbol(symbol, from, bytes, offset, kind, synchronous);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_to_symbol(symbol, from, bytes, offset, kind, {stream});
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return copy_from_symbol(to, symbol, bytes, offset, kind, synchronous);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_from_symbol(to, symbol, bytes, offset, kind, {stream});
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return with_symbol(symbol, [&](const Span& variable) {
    return set_output(pointer, reinterpret_cast<void*>(variable.base));
  });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return with_symbol(symbol,
                     [&](const Span& variable) { return set_output(bytes, variable.bytes); });
}

OPSWEEP_PER_THREAD(cudaMemcpy, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpyAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemcpy2D, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpy2DAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemset2D, _ptds);
OPSWEEP_PER_THREAD(cudaMemset2DAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemset, _ptds);
OPSWEEP_PER_THREAD(cudaMemsetAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemcpyToSymbol, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpyToSymbolAsync, _ptsz);
OPSWEEP_PER_THREAD(cudaMemcpyFromSymbol, _ptds);
OPSWEEP_PER_THREAD(cudaMemcpyFromSymbolAsync, _ptsz);
}
