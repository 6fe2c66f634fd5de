// Memory from cudaMallocAsync in a capture. It keeps its address for as long as any graph names it,
// but may be used only from its allocation node until it is freed.
#pragma once

#include <cstring>

#include "simulator/engine/machine/memory.hpp"

namespace opsweep::sim {

class GraphAllocation {
 public:
  // Takes over the device allocation at `base`.
  GraphAllocation(DeviceMemory& memory, uint64_t base)
      : memory_(memory),
        span_(const_cast<Allocation*>(memory.allocation_at(base))->span),
        bytes_(span_.bytes) {
    map();
  }
  GraphAllocation(const GraphAllocation&) = delete;
  GraphAllocation& operator=(const GraphAllocation&) = delete;
  ~GraphAllocation() {
    map();
    memory_.release(span_.base);
  }

  static bool owns(const Allocation& allocation) { return allocation.span.name.starts_with(name); }

  uint64_t base() const { return span_.base; }
  uint64_t bytes() const { return bytes_; }

  void map() {
    span_.name = name;
    span_.bytes = bytes_;
  }
  void unmap() {
    span_.name.assign(name).append(" that is freed");
    span_.bytes = 0;
  }
  // Each launch gets fresh memory, whatever the last one left there.
  void renew() {
    map();
    if (span_.sparse != nullptr) return span_.sparse->fill(0, bytes_, poison_byte);
    std::memset(span_.host, poison_byte, bytes_);
    std::memset(span_.shadow, memory_.garbage(), bytes_);
  }

 private:
  static constexpr std::string_view name = "a graph's allocation";

  DeviceMemory& memory_;
  Span& span_;
  uint64_t bytes_;
};

}  // namespace opsweep::sim
