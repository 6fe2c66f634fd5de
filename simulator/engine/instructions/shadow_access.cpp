// Keeps shadow memory (see machine/memory.hpp) up to date, and notifies the observers when garbage
// is read, or is written to an output.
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
  if (resolved.span->space == Space::local) return true;
  bool differs = false;
  for_each_run(resolved, bytes, [&](uint64_t offset, unsigned length) {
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

void prepare_shadow(Warp& warp, const Access& access, ResolvedAccess& resolved) {
  const Span& span = *resolved.span;
  resolved.shadow = span.shadow;
  if (span.space == Space::local) {
    warp.make_shadow();
    resolved.shadow = warp.shadow_row<std::byte>(local_row(0));
  } else if (span.space == Space::shared) {
    resolved.shadow = warp.block().shared_shadow() + (span.base - shared_window);
  }
  const MemoryForm& form = access.instruction.memory;
  if (form.kind == AccessKind::write && span.space == Space::global) warp.launch().note_progress();
  if (resolved.shadow == nullptr || form.kind == AccessKind::write ||
      !may_differ(resolved, form.bytes()))
    return;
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
    for_each_run(resolved, form.bytes(), [&](uint64_t offset, unsigned length) {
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
  if (form.kind == AccessKind::read || !resolved.span->is_output ||
      !may_differ(resolved, form.bytes()))
    return;
  for_each_lane(resolved.lanes, [&](unsigned lane) {
    const auto offset = find_difference(warp, resolved, lane, form, false);
    if (!offset) return;
    warp.notify_undefined(instruction, lane_bit(lane), UndefinedEvent::Kind::output,
                          resolved.span->base + resolved.offsets[lane] + *offset);
  });
}

}  // namespace opsweep::sim
