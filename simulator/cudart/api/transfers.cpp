#include "simulator/cudart/api/transfers.hpp"

#include <fmt/core.h>

#include <optional>
#include <vector>

#include "simulator/cudart/api/sparse_transfers.hpp"

namespace opsweep::sim {
namespace {

// cudaDeviceSyncMemops, which CUDA 12.0 lacks.
constexpr unsigned sync_memops_flag = 0x80;

enum class Side : uint8_t { host, device, either };

// One end of a copy, or the target of a fill.
struct Endpoint {
  std::string_view call;
  uint64_t address;
  size_t pitch;
  Extent extent;
  bool is_written;
  std::optional<MemoryKind> memory_kind{};  // empty for pageable host memory

  Endpoint(std::string_view name, PitchedPointer rows, Extent size, bool written)
      : call(name),
        address(address_of(rows.pointer)),
        pitch(rows.pitch),
        extent(size),
        is_written(written) {}

  AccessKind access() const { return is_written ? AccessKind::write : AccessKind::read; }
  // The distance from the first byte to past the last, including the padding between rows.
  uint64_t bytes() const {
    uint64_t total = 0;
    const bool overflows = __builtin_mul_overflow(extent.height - 1, pitch, &total) ||
                           __builtin_add_overflow(total, extent.width, &total);
    return overflows ? UINT64_MAX : total;
  }
  Finding finding(const Device& device, FindingKind kind) const {
    return {kind, fmt::format("{} {} {} bytes at {}", call, verb_of(access()), bytes(),
                              describe_address(address, device.memory.nearest(address)))};
  }
};

// Sets the endpoint's memory kind, or reports why it is invalid and returns false. A range that
// leaves its tensor but not its allocation is reported and goes ahead, as it would on a GPU.
bool validate(Device& device, Endpoint& endpoint, Side side) {
  const Allocation* allocation = device.memory.allocation_at(endpoint.address);
  const bool on_device = endpoint.address >= device_window;
  const bool on_host = !on_device && allocation == nullptr;
  if (endpoint.address == 0 || (on_device && side == Side::host) ||
      (on_host && side == Side::device)) {
    const char* given = endpoint.address == 0 ? "null" : on_device ? "device" : "host";
    const char* wanted = side == Side::either ? "" : side == Side::host ? "host " : "device ";
    device.engine.report({FindingKind::launch_error,
                          fmt::format("{} was given a {} pointer as its {}{}", endpoint.call, given,
                                      wanted, endpoint.is_written ? "destination" : "source")});
    return false;
  }
  if (on_host) return true;

  const Span* span = device.memory.find(endpoint.address, endpoint.bytes());
  if (span == nullptr) {
    device.engine.report(endpoint.finding(device, FindingKind::out_of_bounds));
  } else if (endpoint.is_written && span->is_input) {
    device.engine.report(endpoint.finding(device, FindingKind::input_written));
  }
  if (allocation == nullptr || !allocation->span.holds(endpoint.address, endpoint.bytes()))
    return false;
  endpoint.memory_kind = allocation->memory_kind;
  return true;
}

// Looks the memory up again when the work runs, since cudaFreeAsync may have released it by then.
TransferRows rows_of(Device& device, const Endpoint& endpoint) {
  if (!endpoint.memory_kind)
    return {nullptr, 0, {reinterpret_cast<std::byte*>(endpoint.address)}, endpoint.pitch};
  const Allocation* allocation = device.memory.allocation_at(endpoint.address, endpoint.bytes());
  if (allocation == nullptr)
    throw Fault(Status::illegal_address, endpoint.finding(device, FindingKind::out_of_bounds));
  const Span& span = allocation->span;
  if (span.sparse != nullptr)
    return {span.sparse, endpoint.address - span.base, {}, endpoint.pitch};
  if (span.is_unknown && !endpoint.is_written) refuse_unknown_source(endpoint.call);
  for (size_t row = 0; row < endpoint.extent.height && device.stream_checker.is_watching(); ++row) {
    device.stream_checker.on_api_call(endpoint.call, endpoint.access(),
                                      endpoint.address + row * endpoint.pitch,
                                      endpoint.extent.width);
  }
  return {nullptr, 0, span.storage_at(endpoint.address), endpoint.pitch};
}

void move_rows(std::string_view call, const TransferRows& to, const TransferRows& from,
               Extent extent) {
  if (to.sparse != nullptr || from.sparse != nullptr) return copy_sparse(call, to, from, extent);
  for (size_t row = 0; row < extent.height; ++row)
    (to.dense + row * to.pitch).copy_from(from.dense + row * from.pitch, extent.width);
}

// What the host does to its own memory is not seen, so a value is not followed through that.
void note_rows(Device& device, const Endpoint& target, const TransferRows& to,
               const TransferRows* from) {
  for (size_t row = 0; target.memory_kind && to.sparse == nullptr && row < target.extent.height;
       ++row) {
    device.engine.note_copy(
        to.dense.host + row * to.pitch,
        from != nullptr && from->sparse == nullptr ? from->dense.host + row * from->pitch : nullptr,
        target.extent.width);
  }
}

cudaError_t submit_transfer(Device& device, cudaStream_t stream, auto transfer) {
  return device.streams.submit(
      stream, {Task::Kind::transfer,
               [transfer = std::move(transfer)](auto /*observers*/) mutable { transfer(); }});
}

// A call that takes no stream cannot be captured, even where its default stream can.
cudaError_t capture_error_of(Device& device, std::string_view call, Submission submission) {
  const Stream* stream = device.streams.find(submission.stream);
  return submission.is_synchronous ? device.streams.forbid_on(*stream, call) : cudaSuccess;
}

bool always_waits(const Device& device, Submission submission) {
  return submission.is_synchronous && (device.settings.flags & sync_memops_flag) != 0;
}

cudaError_t submit_copy(Device& device, const Endpoint& target, const Endpoint& source,
                        cudaStream_t stream) {
  return submit_transfer(device, stream, [&device, target, source] {
    const TransferRows from = rows_of(device, source);
    const TransferRows to = rows_of(device, target);
    move_rows(target.call, to, from, target.extent);
    note_rows(device, target, to, source.memory_kind ? &from : nullptr);
  });
}

// The host may reuse a pageable source as soon as the call returns.
cudaError_t submit_staged_copy(Device& device, const Endpoint& target, const Endpoint& source,
                               cudaStream_t stream) {
  if (device.streams.is_idle() && target.memory_kind == MemoryKind::device) {
    // With an empty queue, running the copy now is unobservable and saves the staging buffer.
    const cudaError_t error = submit_copy(device, target, source, stream);
    device.streams.flush();
    return error;
  }
  const Extent extent = target.extent;
  std::vector<std::byte> staged(extent.width * extent.height);
  move_rows(target.call, {nullptr, 0, {staged.data()}, extent.width}, rows_of(device, source),
            extent);
  return submit_transfer(device, stream, [&device, target, staged = std::move(staged)]() mutable {
    const TransferRows to = rows_of(device, target);
    move_rows(target.call, to, {nullptr, 0, {staged.data()}, target.extent.width}, target.extent);
    note_rows(device, target, to, nullptr);
  });
}

}  // namespace

// What the host waits for is as in the runtime manual's "API synchronization behavior".
cudaError_t copy(std::string_view call, PitchedPointer to, PitchedPointer from, Extent extent,
                 cudaMemcpyKind kind, Submission submission) {
  return api_call([&](Device& device) {
    if (kind > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (extent.width == 0 || extent.height == 0) return cudaSuccess;
    const auto side = [&](cudaMemcpyKind crossing) {
      if (kind == cudaMemcpyDefault) return Side::either;
      return kind == crossing || kind == cudaMemcpyDeviceToDevice ? Side::device : Side::host;
    };
    Endpoint target(call, to, extent, true);
    Endpoint source(call, from, extent, false);
    if (!validate(device, target, side(cudaMemcpyHostToDevice)) ||
        !validate(device, source, side(cudaMemcpyDeviceToHost))) {
      return cudaErrorInvalidValue;
    }
    if (const cudaError_t error = capture_error_of(device, call, submission)) return error;
    // A graph's copy reads and writes host memory when the graph runs, even if that is pageable.
    if (device.streams.capture_of(submission.stream) != nullptr)
      return submit_copy(device, target, source, submission.stream);
    const auto is_host = [](const Endpoint& endpoint) {
      return !endpoint.memory_kind || endpoint.memory_kind == MemoryKind::pinned;
    };
    const auto is_device_or_pageable = [](const Endpoint& endpoint) {
      return !endpoint.memory_kind || endpoint.memory_kind == MemoryKind::device;
    };
    const bool waits = always_waits(device, submission) || !target.memory_kind ||
                       (is_host(target) && is_host(source)) ||
                       (submission.is_synchronous &&
                        !(is_device_or_pageable(target) && is_device_or_pageable(source)));
    cudaStream_t stream = submission.stream;
    if (waits || source.memory_kind) {
      const cudaError_t error = submit_copy(device, target, source, stream);
      return error == cudaSuccess && waits ? device.streams.synchronise(stream, call) : error;
    }
    // This waits for the work before the copy, and not for the copy itself.
    const cudaError_t error =
        submission.is_synchronous ? device.streams.synchronise(stream, call) : cudaSuccess;
    return error == cudaSuccess ? submit_staged_copy(device, target, source, stream) : error;
  });
}

cudaError_t fill(std::string_view call, PitchedPointer to, int value, Extent extent,
                 Submission submission) {
  return api_call([&](Device& device) {
    if (extent.width == 0 || extent.height == 0) return cudaSuccess;
    Endpoint target(call, to, extent, true);
    if (!validate(device, target, Side::device)) return cudaErrorInvalidValue;
    if (const cudaError_t error = capture_error_of(device, call, submission)) return error;
    const cudaError_t error = submit_transfer(device, submission.stream, [&device, target, value] {
      const TransferRows rows = rows_of(device, target);
      if (rows.sparse != nullptr) return fill_sparse(rows, value, target.extent);
      note_rows(device, target, rows, nullptr);
      for (size_t row = 0; row < target.extent.height; ++row)
        (rows.dense + row * rows.pitch).fill(value, target.extent.width);
    });
    const bool waits = always_waits(device, submission) ||
                       (submission.is_synchronous && target.memory_kind != MemoryKind::device);
    return error == cudaSuccess && waits ? device.streams.synchronise(submission.stream, call)
                                         : error;
  });
}

}  // namespace opsweep::sim
