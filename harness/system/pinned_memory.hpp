// Shared memory that a device can copy by DMA, without the driver's staging buffer.
#pragma once

#include <functional>

#include "harness/system/shared_memory.hpp"

namespace opsweep {

// Both are empty where the runtime cannot pin memory.
struct Pinning {
  std::function<bool(void* memory, std::size_t bytes)> pin;  // false where it is refused
  std::function<void(void* memory)> unpin;
};

// The destructor does not unpin it: the process is then ending, and the device may be lost.
class PinnedMemory {
 public:
  PinnedMemory(Descriptor file, bool writable, Pinning pinning)
      : memory_(std::move(file), writable), pinning_(std::move(pinning)) {}

  // As SharedMemory's. It is pinned whole or not at all, since CUDA cannot copy across the edge.
  std::span<std::byte> view(std::size_t bytes);

  // Pins at least the first so many bytes. After one refusal the memory stays as any other.
  void pin(std::size_t bytes);

 private:
  SharedMemory memory_;
  Pinning pinning_;
  std::span<std::byte> pinned_;
};

}  // namespace opsweep
