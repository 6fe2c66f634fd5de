// Keeps the twin of memory (see machine/memory.hpp) in step, and tells when garbage is read, or is
// written to an output.
#include <algorithm>
#include <cstring>

#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {
namespace {

template <unsigned bytes, class Visit>
void for_each_run_of(const Place& place, const Visit& visit) {
  for_each_lane(place.lanes, [&](unsigned lane) { visit(place.offsets[lane], bytes); });
}

// Visits the accessed bytes of global or shared memory. Sizes are constants, so that memcmp and
// memcpy become single instructions.
template <class Visit>
void for_each_run(const Place& place, unsigned bytes, const Visit& visit) {
  if (place.pattern == Place::Pattern::uniform) return visit(place.offsets[0], bytes);
  if (place.pattern == Place::Pattern::dense && place.lanes == all_lanes)
    return visit(place.offsets[0], warp_size * bytes);
  switch (bytes) {
    case 1: return for_each_run_of<1>(place, visit);
    case 2: return for_each_run_of<2>(place, visit);
    case 4: return for_each_run_of<4>(place, visit);
    case 8: return for_each_run_of<8>(place, visit);
    default: return for_each_run_of<16>(place, visit);
  }
}

bool may_differ(const Place& place, unsigned bytes) {
  if (place.span->space == Space::local) return true;
  bool differs = false;
  for_each_run(place, bytes, [&](uint64_t offset, unsigned length) {
    differs |= std::memcmp(place.base + offset, place.twin + offset, length) != 0;
  });
  return differs;
}

// The first byte of a lane's access that differs from its twin, and whose twin is (or is not) the
// garbage that it started with; or `bytes`.
unsigned find_difference(const Warp& warp, const Place& place, unsigned lane, unsigned bytes,
                         bool unwritten) {
  const unsigned char fresh = warp.launch().environment().memory.garbage();
  const std::byte garbage{place.span->is_output ? output_garbage(fresh) : fresh};
  for (unsigned i = 0; i < bytes; ++i) {
    const std::byte* own = place.at(lane, i);
    const std::byte twin = place.twin[own - place.base];
    if (*own != twin && (twin == garbage) == unwritten) return i;
  }
  return bytes;
}

}  // namespace

void prepare_twin(Warp& warp, const Access& access, Place& place) {
  const Span& span = *place.span;
  place.twin = span.twin;
  if (span.space == Space::local) {
    warp.make_twin();
    place.twin = warp.twin_row<std::byte>(local_row(0));
  } else if (span.space == Space::shared) {
    place.twin = warp.block().shared_twin() + (span.base - shared_window);
  }
  const MemoryForm& form = access.instruction.memory;
  if (form.kind == AccessKind::write && span.space == Space::global) warp.launch().note_progress();
  if (place.twin == nullptr || form.kind == AccessKind::write || !may_differ(place, form.bytes()))
    return;
  warp.make_twin();
  for_each_lane(place.lanes, [&](unsigned lane) {
    const unsigned byte = find_difference(warp, place, lane, form.bytes(), true);
    if (byte == form.bytes()) return;
    // A value that was computed from garbage may have one such byte by chance, and was written.
    const unsigned written = find_difference(warp, place, lane, form.bytes(), false);
    if (written / form.element_bytes == byte / form.element_bytes) return;
    warp.tell_undefined(access.instruction, lane_bit(lane), Undefined::Step::read,
                        access.addresses[lane] + byte / form.element_bytes * form.element_bytes);
  });
}

bool enter_twin(Warp& warp, const Instruction& instruction, Place& place) {
  const MemoryForm& form = instruction.memory;
  if (!warp.has_twin()) {
    if (form.kind == AccessKind::read || place.twin == nullptr) return false;
    for_each_run(place, form.bytes(), [&](uint64_t offset, unsigned length) {
      std::memcpy(place.twin + offset, place.base + offset, length);
    });
    return false;
  }
  if (place.twin == nullptr && form.kind != AccessKind::read) return false;
  if (place.twin != nullptr) std::swap(place.base, place.twin);
  warp.swap_with_twin();
  return true;
}

void leave_twin(Warp& warp, const Instruction& instruction, Place& place) {
  warp.swap_with_twin();
  if (place.twin != nullptr) std::swap(place.base, place.twin);
  const MemoryForm& form = instruction.memory;
  if (form.kind == AccessKind::read || !place.span->is_output || !may_differ(place, form.bytes()))
    return;
  for_each_lane(place.lanes, [&](unsigned lane) {
    const unsigned byte = find_difference(warp, place, lane, form.bytes(), false);
    if (byte == form.bytes()) return;
    warp.tell_undefined(
        instruction, lane_bit(lane), Undefined::Step::output,
        place.span->base + place.offsets[lane] + byte / form.element_bytes * form.element_bytes);
  });
}

}  // namespace opsweep::sim
