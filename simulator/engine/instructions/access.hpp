// What loads, stores and atomics share: finding memory, and showing each access to the observers.
#pragma once

#include "simulator/engine/decode/decoder.hpp"
#include "simulator/engine/decode/lanes.hpp"

namespace opsweep::sim {

// A memory instruction's addresses are the row at this position, plus its `immediate`.
inline constexpr size_t address_slot = 4;

// Where the addresses of some lanes lie in host memory.
struct ResolvedAccess {
  enum class Pattern : uint8_t {
    scattered,
    uniform,  // one address for all
    dense,    // 32 valid items in a row, of the access's size, or of 8 bytes in local memory
  };

  Row<int32_t> offsets;  // from `base`; those of inactive lanes are safe to read
  std::byte* base;
  std::byte* shadow;  // the shadow of `base`, or null
  const Span* span;
  uint64_t first;  // the first lane's generic address
  LaneMask lanes;
  LaneMask unknown_lanes;  // they read a constant table at an index that is garbage
  Pattern pattern;
  bool is_compact;  // it lies within the `compact_bytes` from `first`

  static constexpr unsigned compact_bytes = 128;

  // The host address of byte number `bytes` of a lane's access.
  std::byte* at(unsigned lane, unsigned bytes = 0) const {
    const bool is_local = span->space == Space::local;
    return base + offsets[lane] + (is_local ? bytes / 8 * wide_row_bytes + bytes % 8 : bytes);
  }
};

// Resolves the first of `lanes`, and the others too if they all lie near it in the same span. Stops
// the launch if the access is illegal, and otherwise shows it to the observers.
using Resolver = void (*)(Warp&, const Instruction&, LaneMask lanes, ResolvedAccess&);
extern const Resolver resolve_access;

// Stops an access that is misaligned, out of bounds, or made through the wrong state space. Its
// span is null if none holds it.
void check_address(const Access& access);

// A load just outside a tensor or a shared variable seldom faults on a GPU. If this is one, reports
// it, resolves it to garbage so that the launch can go on, and returns true.
bool read_past_edge(Warp& warp, const Access& access, ResolvedAccess& resolved);

// Called after an access. Returns whether it must be repeated on the shadow state, and if so
// switches the warp and `resolved` over to the shadow.
bool enter_shadow(Warp& warp, const Instruction& instruction, ResolvedAccess& resolved);
void leave_shadow(Warp& warp, const Instruction& instruction, ResolvedAccess& resolved);

template <class Visit>
[[gnu::always_inline]] inline void for_each_resolved(Warp& warp, const Instruction& instruction,
                                                     LaneMask lanes, Visit visit) {
  ResolvedAccess resolved;
  for (; lanes != 0; lanes &= ~resolved.lanes) {
    resolve_access(warp, instruction, lanes, resolved);
    do {
      visit(resolved);
      if (!warp.has_shadow() && instruction.memory.kind == AccessKind::read) [[likely]]
        break;
    } while (!warp.in_shadow() && enter_shadow(warp, instruction, resolved));
    if (warp.in_shadow()) leave_shadow(warp, instruction, resolved);
  }
}

// Called before a load that may read garbage. If it does, gives the warp shadow registers.
void notice_garbage(Warp& warp, const Access& access, const ResolvedAccess& resolved);
// Called before an access by a warp that has shadow registers.
void compare_addresses(const Access& access, ResolvedAccess& resolved);

// Keeps a part of a cp.async until its threads wait for it.
void remember_async_access(Warp& warp, const Access& access);

// Reads up to 8 bytes at a generic address for one lane, on behalf of printf or assert.
uint64_t read_for_driver(const Warp& warp, const Instruction& instruction, unsigned lane,
                         uint64_t address, unsigned bytes);

Space take_space(Decoder& decoder);
// A generic instruction that names a variable accesses the state space of that variable.
Space space_of(const Decoder& decoder, Space stated, const Operand& base);
// Takes the state space, the ordering with its scope, and the hints for caches.
MemoryForm take_memory_form(Decoder& decoder, AccessKind kind);
// Takes .L2::cache_hint with its operand, which is the last. Returns the number of the others.
size_t take_cache_hint(Decoder& decoder);

// What a memory instruction needs to know of its address operand.
struct Target {
  MemoryForm form;
  Slot addresses;
  uint64_t displacement;
};
Target resolve_target(Decoder& decoder, MemoryForm form, const Operand& operand);
Instruction& emit_access(Decoder& decoder, Handler handler, const Target& target);
inline Instruction& emit_access(Decoder& decoder, Handler handler, MemoryForm form,
                                const Operand& operand) {
  return emit_access(decoder, handler, resolve_target(decoder, form, operand));
}

}  // namespace opsweep::sim
