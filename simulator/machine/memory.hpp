// The device's address space.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "simulator/ptx/type.hpp"

namespace opsweep::sim {

// Where each kind of memory lies among generic addresses. No host maps these, so host code that
// follows a device pointer crashes, as it does with a GPU.
inline constexpr uint64_t window_bytes = uint64_t{1} << 48;
inline constexpr uint64_t device_window = 0xd0 * window_bytes;
inline constexpr uint64_t shared_window = 0xe0 * window_bytes;
inline constexpr uint64_t local_window = 0xe4 * window_bytes;
inline constexpr uint64_t param_window = 0xe8 * window_bytes;
inline constexpr uint64_t function_window = 0xf0 * window_bytes;

// What an address of `space` needs added to become generic.
constexpr uint64_t window_of(Space space) {
  return space == Space::shared ? shared_window : space == Space::local ? local_window : 0;
}

// What fresh memory holds: a NaN in every float type, and the same on every run.
inline constexpr unsigned char poison_byte = 0xff;

// A range that one access may not leave: a tensor, an allocation, a variable.
struct Span {
  std::string name;
  Space space = Space::global;
  uint64_t base = 0;  // a generic address
  uint64_t bytes = 0;
  uint64_t element_size = 1;
  std::byte* host = nullptr;  // null for shared and local memory, of which there are many copies
  bool is_input = false;

  bool holds(uint64_t address, uint64_t size) const {
    return address - base <= bytes && size <= bytes - (address - base);
  }
  uint64_t distance_to(uint64_t address) const {
    if (address < base) return base - address;
    return address - base < bytes ? 0 : address - base - bytes;
  }
};

// Whichever of two spans, either of which may be null, is nearer to `address`.
const Span* nearer(const Span* first, const Span* second, uint64_t address);

// "element 259 of output y, which has 259". `near` may be null.
std::string describe_address(uint64_t address, const Span* near);

enum class Residence : uint8_t { device, managed, pinned };

struct Allocation {
  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };

  Span span;
  Residence residence = Residence::device;
  bool is_variable = false;
  std::unique_ptr<std::byte, Free> storage;
};

// Global and constant memory. Allocations lie far apart, and a freed address stays invalid for
// the next 30,000 of them.
class DeviceMemory {
 public:
  static constexpr uint64_t capacity = uint64_t{8} << 30;

  // Poisoned, and aligned to 256 bytes. Null where the capacity or the host's memory runs out.
  Allocation* allocate(uint64_t bytes, Residence residence);
  void release(uint64_t base);
  // Releases all but the modules' variables.
  void release_all();
  uint64_t bytes_in_use() const { return bytes_in_use_; }

  // An allocation that holds a region is accessible in its regions only. Regions that lie in no
  // allocation are dropped.
  void set_regions(std::vector<Span> regions);

  // The allocation that `address` is in, or at the end of.
  const Allocation* allocation_at(uint64_t address) const;
  // The accessible span that holds the whole range, or null.
  const Span* find(uint64_t address, uint64_t size) const {
    for (const Span& region : regions_) {
      if (region.holds(address, size)) return &region;
    }
    return find_allocation(address, size);
  }
  // The span that an access to `address` most likely meant, or null.
  const Span* nearest(uint64_t address) const;

 private:
  const Span* find_allocation(uint64_t address, uint64_t size) const;

  std::map<uint64_t, Allocation> allocations_;
  std::vector<Span> regions_;
  uint64_t allocations_made_ = 0;
  uint64_t bytes_in_use_ = 0;
};

}  // namespace opsweep::sim
