#include "simulator/cudart/api/transfers.hpp"

#include <fmt/core.h>

#include <cstring>
#include <optional>
#include <vector>

namespace opsweep::sim {
namespace {

enum class Side : uint8_t { host, device, either };

// One end of a copy, or the target of a fill.
struct End {
  std::string_view call;
  uint64_t address;
  size_t pitch;
  Extent extent;
  bool is_written;
  std::optional<Residence> residence{};  // none for pageable host memory

  End(std::string_view name, Rows rows, Extent size, bool written)
      : call(name),
        address(reinterpret_cast<uintptr_t>(rows.pointer)),
        pitch(rows.pitch),
        extent(size),
        is_written(written) {}

  std::string_view verb() const { return is_written ? "wrote" : "read"; }
  // From the first byte to the last.
  uint64_t bytes() const {
    uint64_t total = 0;
    const bool overflows = __builtin_mul_overflow(extent.height - 1, pitch, &total) ||
                           __builtin_add_overflow(total, extent.width, &total);
    return overflows ? UINT64_MAX : total;
  }
  Finding finding(const Device& device, const char* kind) const {
    return {kind, fmt::format("{} {} {} bytes at {}", call, verb(), bytes(),
                              describe_address(address, device.memory.nearest(address)))};
  }
};

// Finds what memory an end is in. False once the reason is reported. A range that leaves its tensor
// and not its allocation is reported and goes ahead, as it would on a GPU.
bool admit(Device& device, End& end, Side side) {
  const Allocation* allocation = device.memory.allocation_at(end.address);
  const bool on_device = end.address >= device_window;
  const bool on_host = !on_device && allocation == nullptr;
  if (end.address == 0 || (on_device && side == Side::host) || (on_host && side == Side::device)) {
    device.session.report(
        {"launch_error", fmt::format("{} was given a {} pointer as its {}{}", end.call,
                                     end.address == 0 ? "null"
                                     : on_device      ? "device"
                                                      : "host",
                                     side == Side::either ? ""
                                     : side == Side::host ? "host "
                                                          : "device ",
                                     end.is_written ? "destination" : "source")});
    return false;
  }
  if (on_host) return true;

  const Span* span = device.memory.find(end.address, end.bytes());
  if (span == nullptr) {
    device.session.report(end.finding(device, "out_of_bounds"));
  } else if (end.is_written && span->is_input) {
    device.session.report(end.finding(device, "input_written"));
  }
  if (allocation == nullptr || !allocation->span.holds(end.address, end.bytes())) return false;
  end.residence = allocation->residence;
  return true;
}

// Where the simulator keeps some bytes.
struct Storage {
  std::byte* host;
  std::byte* twin = nullptr;  // null where all counts as written

  Storage operator+(size_t offset) const {
    return {host + offset, twin != nullptr ? twin + offset : nullptr};
  }
};

// Every change that a copy or a fill makes to memory is made by these two.
void move_bytes(Storage to, Storage from, size_t bytes) {
  if (to.twin != nullptr)
    std::memmove(to.twin, from.twin != nullptr ? from.twin : from.host, bytes);
  std::memmove(to.host, from.host, bytes);
}

void set_bytes(Storage to, int value, size_t bytes) {
  if (to.twin != nullptr) std::memset(to.twin, value, bytes);
  std::memset(to.host, value, bytes);
}

// For when the work runs, by which time cudaFreeAsync may have taken the memory.
Storage open(Device& device, const End& end) {
  if (!end.residence) return {reinterpret_cast<std::byte*>(end.address)};
  const Allocation* allocation = device.memory.allocation_at(end.address);
  if (allocation == nullptr || !allocation->span.holds(end.address, end.bytes()))
    throw Fault(Stop::illegal_address, end.finding(device, "out_of_bounds"));
  for (size_t row = 0; row < end.extent.height && device.stream_checker.is_watching(); ++row) {
    device.stream_checker.on_call(end.call, end.verb(), end.address + row * end.pitch,
                                  end.extent.width);
  }
  return Storage{allocation->span.host, allocation->span.twin} +
         (end.address - allocation->span.base);
}

void move_rows(Storage to, size_t to_pitch, Storage from, size_t from_pitch, Extent extent) {
  for (size_t row = 0; row < extent.height; ++row)
    move_bytes(to + row * to_pitch, from + row * from_pitch, extent.width);
}

cudaError_t submit_copy(Device& device, const End& target, const End& source, cudaStream_t stream) {
  return device.streams.submit(stream, [&device, target, source] {
    const Storage from = open(device, source);
    move_rows(open(device, target), target.pitch, from, source.pitch, target.extent);
  });
}

// The host may reuse a pageable source as soon as the call returns.
cudaError_t submit_staged_copy(Device& device, const End& target, const End& source,
                               cudaStream_t stream) {
  if (device.streams.is_idle() && target.residence == Residence::device) {
    // Nothing can tell that it runs early, and that saves copying twice.
    const cudaError_t error = submit_copy(device, target, source, stream);
    device.streams.flush();
    return error;
  }
  const Extent extent = target.extent;
  std::vector<std::byte> staged(extent.width * extent.height);
  move_rows({staged.data()}, extent.width, open(device, source), source.pitch, extent);
  return device.streams.submit(stream, [&device, target, staged = std::move(staged)]() mutable {
    move_rows(open(device, target), target.pitch, {staged.data()}, target.extent.width,
              target.extent);
  });
}

}  // namespace

// What the host waits for is as in the runtime manual's "API synchronization behavior".
cudaError_t copy(std::string_view call, Rows to, Rows from, Extent extent, cudaMemcpyKind kind,
                 Submission submission) {
  return api_call([&](Device& device) {
    if (kind > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (extent.width == 0 || extent.height == 0) return cudaSuccess;
    const auto side = [&](cudaMemcpyKind crossing) {
      if (kind == cudaMemcpyDefault) return Side::either;
      return kind == crossing || kind == cudaMemcpyDeviceToDevice ? Side::device : Side::host;
    };
    End target(call, to, extent, true);
    End source(call, from, extent, false);
    if (!admit(device, target, side(cudaMemcpyHostToDevice)) ||
        !admit(device, source, side(cudaMemcpyDeviceToHost))) {
      return cudaErrorInvalidValue;
    }
    const auto is_host = [](const End& end) {
      return !end.residence || end.residence == Residence::pinned;
    };
    const auto is_device_or_pageable = [](const End& end) {
      return !end.residence || end.residence == Residence::device;
    };
    const bool waits = !target.residence || (is_host(target) && is_host(source)) ||
                       (submission.is_synchronous &&
                        !(is_device_or_pageable(target) && is_device_or_pageable(source)));
    cudaStream_t stream = submission.stream;
    if (waits || source.residence) {
      const cudaError_t error = submit_copy(device, target, source, stream);
      return error == cudaSuccess && waits ? device.streams.synchronise(stream) : error;
    }
    // This waits for the work before the copy, and not for the copy itself.
    const cudaError_t error =
        submission.is_synchronous ? device.streams.synchronise(stream) : cudaSuccess;
    return error == cudaSuccess ? submit_staged_copy(device, target, source, stream) : error;
  });
}

cudaError_t fill(std::string_view call, Rows to, int value, Extent extent, Submission submission) {
  return api_call([&](Device& device) {
    if (extent.width == 0 || extent.height == 0) return cudaSuccess;
    End target(call, to, extent, true);
    if (!admit(device, target, Side::device)) return cudaErrorInvalidValue;
    const cudaError_t error = device.streams.submit(submission.stream, [&device, target, value] {
      const Storage storage = open(device, target);
      for (size_t row = 0; row < target.extent.height; ++row)
        set_bytes(storage + row * target.pitch, value, target.extent.width);
    });
    const bool waits = submission.is_synchronous && target.residence != Residence::device;
    return error == cudaSuccess && waits ? device.streams.synchronise(submission.stream) : error;
  });
}

}  // namespace opsweep::sim
