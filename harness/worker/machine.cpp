#include "harness/worker/machine.hpp"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "harness/system/stopwatch.hpp"

namespace opsweep::worker {
namespace {

constexpr int trips = 3;

// Fresh pages, which are on no node until they are first written.
class HostPages {
 public:
  HostPages(const Runtime& runtime, std::size_t bytes)
      : runtime_(runtime),
        bytes_(bytes),
        data_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (data_ == MAP_FAILED)
      throw protocol::Refusal{Reason::out_of_memory, "mmap failed on the host"};
  }
  HostPages(const HostPages&) = delete;
  HostPages& operator=(const HostPages&) = delete;
  ~HostPages() {
    if (pinned_) runtime_.unpin(data_);
    munmap(data_, bytes_);
  }

  std::span<std::uint64_t> words() const {
    return {static_cast<std::uint64_t*>(data_), bytes_ / 8};
  }

  // Gives errno, or 0.
  int bind(int node) {
    std::vector<unsigned long> mask(node / 64 + 2);
    mask[node / 64] = 1UL << (node % 64);
    return syscall(SYS_mbind, data_, bytes_, MPOL_BIND, mask.data(), mask.size() * 64, 0) == 0
               ? 0
               : errno;
  }

  // The GPU then reads these very pages, and not the driver's copy of them on some other node.
  bool pin() {
    if (runtime_.pin == nullptr || runtime_.unpin == nullptr) return false;
    pinned_ = runtime_.pin(data_, bytes_, cudaHostRegisterDefault) == cudaSuccess;
    if (!pinned_) runtime_.last_error();
    return pinned_;
  }

 private:
  const Runtime& runtime_;
  std::size_t bytes_;
  void* data_;
  bool pinned_ = false;
};

std::string bus_address(const Runtime& runtime, int index) {
  int domain = 0;
  int bus = 0;
  int slot = 0;
  if (runtime.get_attribute(&domain, cudaDevAttrPciDomainId, index) != cudaSuccess ||
      runtime.get_attribute(&bus, cudaDevAttrPciBusId, index) != cudaSuccess ||
      runtime.get_attribute(&slot, cudaDevAttrPciDeviceId, index) != cudaSuccess) {
    return {};
  }
  return fmt::format("{:04x}:{:02x}:{:02x}.0", domain, bus, slot);
}

}  // namespace

protocol::Survey survey(const Runtime& runtime) {
  protocol::Survey found;
  found.takes_any_code = runtime.takes_any_code() ? 1 : 0;
  // Without a driver that suits it, a runtime may not tell even its own version.
  if (runtime.driver_version(&found.driver) != cudaSuccess) found.driver = 0;
  if (runtime.runtime_version(&found.runtime) != cudaSuccess) found.runtime = CUDART_VERSION;
  int count = 0;
  if (const cudaError_t error = runtime.get_device_count(&count); error != cudaSuccess) {
    found.error_name = runtime.error_name(error);
    found.error_text = runtime.error_text(error);
    return found;
  }
  for (int i = 0; i < count; ++i) found.bus_addresses.push_back(bus_address(runtime, i));
  return found;
}

protocol::RoundTrip round_trip(const Runtime& runtime, const protocol::AskRoundTrip& request) {
  protocol::RoundTrip trip;
  HostPages pages(runtime, request.bytes);
  if (request.node >= 0) trip.bind_error = pages.bind(request.node);
  if (trip.bind_error != 0) return trip;
  const std::span<std::uint64_t> words = pages.words();
  std::ranges::fill(words, 0);
  trip.pinned = pages.pin() ? 1 : 0;
  const DeviceMemory memory(runtime, request.bytes);
  const auto timed_copy = [&](void* to, const void* from, cudaMemcpyKind kind) {
    const Stopwatch clock;
    runtime.check(runtime.copy(to, from, request.bytes, kind), "cudaMemcpy");
    runtime.check(runtime.synchronize(), "cudaDeviceSynchronize");
    return clock.seconds();
  };
  for (std::uint64_t round = 1; round <= trips; ++round) {
    const auto pattern = [&](std::uint64_t i) { return (i * trips + round) * 0x9e3779b97f4a7c15; };
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = pattern(i);
    double seconds = timed_copy(memory.data(), words.data(), cudaMemcpyHostToDevice);
    std::ranges::fill(words, 0);
    seconds += timed_copy(words.data(), memory.data(), cudaMemcpyDeviceToHost);
    for (std::size_t i = 0; i < words.size(); ++i) trip.wrong_words += words[i] != pattern(i);
    trip.seconds = round == 1 ? seconds : std::min(trip.seconds, seconds);
  }
  return trip;
}

}  // namespace opsweep::worker
