// What loads, stores and atomics share: finding memory, and showing each access to the observers.
#pragma once

#include "simulator/decode/decoder.hpp"
#include "simulator/instructions/lanes.hpp"

namespace opsweep::sim {

// A memory instruction's addresses are the wide row at this position, plus its `immediate`.
inline constexpr size_t address_slot = 4;

// Where the access of some lanes lies on the host.
struct Place {
  enum class Pattern : uint8_t {
    scattered,
    uniform,  // one address for all
    dense,    // 32 valid items in a row, of the access's size, or of 8 bytes in local memory
  };

  Row<uint64_t> offsets;  // from `base`. Other lanes have one that is safe to read.
  std::byte* base;
  const Span* span;
  LaneMask lanes;
  Pattern pattern;

  // Where a part of a lane's access lies, that starts `bytes` into it.
  std::byte* at(unsigned lane, unsigned bytes = 0) const {
    const bool is_local = span->space == Space::local;
    return base + offsets[lane] + (is_local ? bytes / 8 * wide_row_bytes + bytes % 8 : bytes);
  }
};

// Places the first of `lanes`, and the others too if they all lie in its span.
void place_access(const Warp& warp, const Instruction& instruction, LaneMask lanes, Place& place);

template <class Visit>
[[gnu::always_inline]] inline void for_each_place(const Warp& warp, const Instruction& instruction,
                                                  LaneMask lanes, Visit visit) {
  Place place;
  for (; lanes != 0; lanes &= ~place.lanes) {
    place_access(warp, instruction, lanes, place);
    visit(place);
  }
}

// Reads up to 8 bytes at a generic address for one lane, on behalf of a function of the driver's.
uint64_t read_for_driver(const Warp& warp, const Instruction& instruction, unsigned lane,
                         uint64_t address, unsigned bytes);

Space take_space(Decoder& decoder);
// Takes the state space, the ordering with its scope, and the hints for caches.
MemoryForm take_memory_form(Decoder& decoder, AccessKind kind);
// Emits a memory instruction whose address is `operand`.
Instruction& emit_access(Decoder& decoder, Handler handler, MemoryForm form,
                         const Operand& operand);

}  // namespace opsweep::sim
