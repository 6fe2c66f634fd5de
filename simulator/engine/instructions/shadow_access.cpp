// Keeps shadow memory (see machine/memory.hpp) up to date, and notifies the observers when garbage
// is read, or is written to an output.
#include <algorithm>
#include <cstring>

#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {
namespace {

template <unsigned bytes, class Visit>
void for_each_run_of(const ResolvedAccess& resolved, const Visit& visit) {
  for_each_lane(resolved.lanes, [&](unsigned lane) { visit(resolved.offsets[lane], bytes); });
}

// Visits the accessed bytes of global or shared memory. Sizes are constants, so that memcmp and
// memcpy become single instructions.
template <class Visit>
void for_each_run(const ResolvedAccess& resolved, unsigned bytes, const Visit& visit) {
  if (resolved.pattern == ResolvedAccess::Pattern::uniform)
    return visit(resolved.offsets[0], bytes);
  if (resolved.pattern == ResolvedAccess::Pattern::dense && resolved.lanes == all_lanes)
    return visit(resolved.offsets[0], warp_size * bytes);
  switch (bytes) {
    case 1: return for_each_run_of<1>(resolved, visit);
    case 2: return for_each_run_of<2>(resolved, visit);
    case 4: return for_each_run_of<4>(resolved, visit);
    case 8: return for_each_run_of<8>(resolved, visit);
    default: return for_each_run_of<16>(resolved, visit);
  }
}

bool may_differ(const ResolvedAccess& resolved, unsigned bytes) {
  bool differs = false;
  if (resolved.span->space == Space::local) {
    for_each_lane(resolved.lanes, [&](unsigned lane) {
      for (unsigned i = 0; i < bytes; i += 8) {
        const std::byte* own = resolved.at(lane, i);
        differs |=
            std::memcmp(own, resolved.shadow + (own - resolved.base), std::min(bytes, 8U)) != 0;
      }
    });
    return differs;
  }
  for_each_run(resolved, bytes, [&](int64_t offset, unsigned length) {
    differs |= std::memcmp(resolved.base + offset, resolved.shadow + offset, length) != 0;
  });
  return differs;
}

// Returns the offset of the first element of a lane's access that differs from its shadow, if any.
// With `unwritten` only shadow bytes that hold their initial garbage count; without, only others.
std::optional<unsigned> find_difference(const Warp& warp, const ResolvedAccess& resolved,
                                        unsigned lane, const MemoryForm& form, bool unwritten) {
  const unsigned char fresh = warp.launch().context().memory.garbage();
  const std::byte garbage{resolved.span->is_output ? output_garbage(fresh) : fresh};
  for (unsigned i = 0; i < form.bytes(); ++i) {
    const std::byte* own = resolved.at(lane, i);
    const std::byte shadow = resolved.shadow[own - resolved.base];
    if (*own != shadow && (shadow == garbage) == unwritten) return i - i % form.element_bytes;
  }
  return {};
}

}  // namespace

void compare_addresses(const Access& access, ResolvedAccess& resolved) {
  const Warp& warp = access.warp;
  const MemoryForm& form = access.instruction.memory;
  const Slot slot = access.instruction.slots[address_slot];
  const auto differing_as = [&]<class T>(T) {
    LaneMask lanes = 0;
    if (std::memcmp(warp.row<T>(slot), warp.shadow_row<T>(slot), warp_size * sizeof(T)) == 0)
      return lanes;
    for_each_lane(access.lanes, [&](unsigned lane) {
      if (warp.row<T>(slot)[lane] != warp.shadow_row<T>(slot)[lane]) lanes |= lane_bit(lane);
    });
    return lanes;
  };
  const LaneMask differing =
      form.has_narrow_address ? differing_as(uint32_t{}) : differing_as(uint64_t{});
  if (differing == 0) return;
  // The math library keeps its indices in range for any argument.
  if (form.kind == AccessKind::read && access.span != nullptr &&
      access.span->name.starts_with("variable __cudart_")) {
    resolved.unknown_lanes = differing;
  } else {
    warp.notify_undefined(access.instruction, differing, UndefinedEvent::Kind::address);
  }
}

void notice_garbage(Warp& warp, const Access& access, const ResolvedAccess& resolved) {
  const MemoryForm& form = access.instruction.memory;
  if (!may_differ(resolved, form.bytes())) return;
  warp.make_shadow();
  for_each_lane(resolved.lanes, [&](unsigned lane) {
    const auto offset = find_difference(warp, resolved, lane, form, true);
    // A written value may contain the garbage byte by chance. Its other bytes then give it away.
    if (!offset || offset == find_difference(warp, resolved, lane, form, false)) return;
    warp.notify_undefined(access.instruction, lane_bit(lane), UndefinedEvent::Kind::read,
                          access.addresses[lane] + *offset);
  });
}

bool enter_shadow(Warp& warp, const Instruction& instruction, ResolvedAccess& resolved) {
  const MemoryForm& form = instruction.memory;
  if (!warp.has_shadow()) {
    if (form.kind == AccessKind::read || resolved.shadow == nullptr) return false;
    for_each_run(resolved, form.bytes(), [&](int64_t offset, unsigned length) {
      std::memcpy(resolved.shadow + offset, resolved.base + offset, length);
    });
    return false;
  }
  if (resolved.shadow == nullptr && form.kind != AccessKind::read) return false;
  if (resolved.shadow != nullptr) std::swap(resolved.base, resolved.shadow);
  warp.swap_with_shadow();
  return true;
}

void leave_shadow(Warp& warp, const Instruction& instruction, ResolvedAccess& resolved) {
  warp.swap_with_shadow();
  if (resolved.shadow != nullptr) std::swap(resolved.base, resolved.shadow);
  const MemoryForm& form = instruction.memory;
  for_each_lane(resolved.unknown_lanes, [&](unsigned lane) {
    for (const Slot slot : std::span(instruction.slots).first(form.elements)) {
      const unsigned words = form.element_bytes == 8 ? 2 : 1;
      warp.shadow_row<uint32_t>(slot)[lane * words + words - 1] ^= ~0U;
    }
  });
  const Span& span = *resolved.span;
  if (form.kind == AccessKind::read || !(span.is_output || span.is_watched) ||
      !may_differ(resolved, form.bytes()))
    return;
  for_each_lane(resolved.lanes, [&](unsigned lane) {
    auto offset = find_difference(warp, resolved, lane, form, false);
    // A watched span starts with the same garbage as any other, so a plain copy looks unwritten.
    if (!offset && span.is_watched) offset = find_difference(warp, resolved, lane, form, true);
    if (!offset) return;
    warp.notify_undefined(instruction, lane_bit(lane), UndefinedEvent::Kind::output,
                          resolved.first + resolved.offsets[lane] + *offset);
  });
}

}  // namespace opsweep::sim
