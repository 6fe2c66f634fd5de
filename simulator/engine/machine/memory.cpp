#include "simulator/engine/machine/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace opsweep::sim {
namespace {

constexpr uint64_t alignment = 256;
// Wide enough that an index which overflows 32 bits still lands nearest to its own allocation.
constexpr uint64_t spacing = uint64_t{1} << 37;
constexpr uint64_t allocation_slots = (shared_window - device_window) / spacing - 2;

}  // namespace

void Storage::copy_from(Storage from, size_t bytes) const {
  if (shadow != nullptr)
    std::memmove(shadow, from.shadow != nullptr ? from.shadow : from.host, bytes);
  std::memmove(host, from.host, bytes);
}

void Storage::fill(int value, size_t bytes) const {
  if (shadow != nullptr) std::memset(shadow, value, bytes);
  std::memset(host, value, bytes);
}

const Span* nearer(const Span* first, const Span* second, uint64_t address) {
  if (first == nullptr || second == nullptr) return first != nullptr ? first : second;
  return second->distance_to(address) < first->distance_to(address) ? second : first;
}

std::string describe_address(uint64_t address, const Span* near) {
  if (near == nullptr) {
    if (address - device_window < shared_window - device_window) {
      return "an address in device memory that is freed or was never allocated";
    }
    // A host address changes from run to run, and a finding should not.
    if (address >= 65536) return "an address that is not in device memory";
    return fmt::format("address {:#x}, through a null pointer", address);
  }
  const auto offset = static_cast<int64_t>(address - near->base);
  const auto size = static_cast<int64_t>(near->element_size);
  if (size > 1 && offset % size == 0) {
    return fmt::format("element {} of {}, which has {}", offset / size, near->name,
                       near->bytes / size);
  }
  return fmt::format("byte {} of {}, which has {} bytes", offset, near->name, near->bytes);
}

Allocation* DeviceMemory::allocate(uint64_t bytes, MemoryKind memory_kind) {
  if (bytes > capacity - bytes_in_use_) return nullptr;
  Allocation allocation;
  // The spare bytes keep the end of one host-visible allocation from being the start of another.
  allocation.storage.reset(
      static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(bytes + 1, alignment))));
  if (!allocation.storage) return nullptr;
  std::memset(allocation.storage.get(), poison_byte, bytes);

  uint64_t base = reinterpret_cast<uintptr_t>(allocation.storage.get());
  if (memory_kind == MemoryKind::device) {
    allocation.shadow_storage.reset(static_cast<std::byte*>(std::malloc(bytes + 1)));
    if (!allocation.shadow_storage) return nullptr;
    std::memset(allocation.shadow_storage.get(), garbage_, bytes);
    base = next_device_address(bytes);
  }
  allocation.memory_kind = memory_kind;
  allocation.span = {.name = "an allocation",
                     .base = base,
                     .bytes = bytes,
                     .host = allocation.storage.get(),
                     .shadow = allocation.shadow_storage.get()};
  bytes_in_use_ += bytes;
  return &(allocations_[base] = std::move(allocation));
}

Allocation* DeviceMemory::allocate_sparse(uint64_t bytes) {
  if (bytes > sparse_capacity) return nullptr;
  Allocation allocation;
  allocation.sparse = std::make_unique<SparseBytes>(bytes);
  const uint64_t base = next_device_address(bytes);
  allocation.span = {
      .name = "an allocation", .base = base, .bytes = bytes, .sparse = allocation.sparse.get()};
  ++sparse_allocations_;
  return &(allocations_[base] = std::move(allocation));
}

// One that is larger than the capacity takes enough slots to leave a whole one free after it.
uint64_t DeviceMemory::next_device_address(uint64_t bytes) {
  const uint64_t slots = bytes > capacity ? bytes / spacing + 2 : 1;
  while (true) {
    const uint64_t slot =
        std::exchange(allocations_made_, allocations_made_ + slots) % allocation_slots;
    const uint64_t base = device_window + (1 + slot) * spacing;
    const auto next = allocations_.lower_bound(base);
    if (slot + slots <= allocation_slots && allocation_at(base) == nullptr &&
        (next == allocations_.end() || next->first >= base + slots * spacing))
      return base;
  }
}

uint64_t DeviceMemory::sparse_lines() const {
  uint64_t lines = 0;
  for (const auto& [base, allocation] : allocations_)
    lines += allocation.sparse ? allocation.sparse->lines().size() : 0;
  return lines;
}

void DeviceMemory::release(uint64_t base) {
  const Span& span = allocations_.at(base).span;
  std::erase_if(regions_, [&](const Span& region) { return span.holds(region.base, 0); });
  if (span.sparse != nullptr) {
    --sparse_allocations_;
  } else {
    bytes_in_use_ -= span.bytes;
  }
  allocations_.erase(base);
}

void DeviceMemory::release_all() {
  for (auto next = allocations_.begin(); next != allocations_.end();) {
    const auto& [base, allocation] = *next++;
    if (!allocation.is_variable) release(base);
  }
}

void DeviceMemory::set_regions(std::span<const Region> regions) {
  regions_.clear();
  for (const auto& [name, base, bytes, element_size, read_only, uninitialised] : regions) {
    const Allocation* owner = allocation_at(base, bytes);
    if (owner == nullptr) continue;
    const auto [host, shadow] = owner->span.storage_at(base);
    regions_.push_back({std::string(name), Space::global, base, bytes, element_size, host,
                        read_only ? nullptr : shadow, read_only, !read_only, uninitialised, false,
                        owner->span.sparse});
    if (uninitialised && regions_.back().shadow != nullptr)
      std::memset(shadow, output_garbage(garbage_), bytes);
  }
  // An output that is computed in place must be found before the input that it covers.
  std::stable_partition(regions_.begin(), regions_.end(),
                        [](const Span& region) { return region.is_output; });
}

const Allocation* DeviceMemory::allocation_at(uint64_t address, uint64_t bytes) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  return allocation.span.holds(address, bytes) ? &allocation : nullptr;
}

const Span* DeviceMemory::find_allocation(uint64_t address, uint64_t size) const {
  const Allocation* allocation = allocation_at(address, size);
  if (allocation == nullptr) return nullptr;
  for (const Span& region : regions_) {
    if (allocation->span.holds(region.base, 0)) return nullptr;
  }
  return &allocation->span;
}

const Span* DeviceMemory::nearest(uint64_t address) const {
  const Span* owner = nullptr;
  for (const auto& [base, allocation] : allocations_) {
    const uint64_t max_distance =
        allocation.memory_kind == MemoryKind::device ? spacing / 2 : alignment;
    if (allocation.span.distance_to(address) < max_distance)
      owner = nearer(owner, &allocation.span, address);
  }
  if (owner == nullptr) return nullptr;
  const Span* best = nullptr;
  for (const Span& region : regions_) {
    if (owner->holds(region.base, 0)) best = nearer(best, &region, address);
  }
  return best != nullptr ? best : owner;
}

}  // namespace opsweep::sim
