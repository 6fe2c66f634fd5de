// Finds where a warp's addresses lie. This is the simulator's hottest code.
#include "simulator/engine/instructions/access.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "simulator/engine/machine/block.hpp"
#include "simulator/engine/machine/cluster.hpp"

namespace opsweep::sim {
namespace {

// What a warp's offsets show. Each is an "or" over the lanes, so they are gathered in one word.
enum OffsetFlag : uint32_t {
  alignment_bits = 15,
  differs = 16,
  has_gaps = 32,
  is_spread = 64,  // not compact
  is_outside = 128,
};

// Sets each active lane's distance from `leader`. Returns is_outside if one needs over 32 bits.
[[gnu::always_inline]] inline uint32_t find_offsets(const Warp& warp,
                                                    const Instruction& instruction, LaneMask lanes,
                                                    unsigned leader, int32_t* __restrict offsets) {
  const Slot slot = instruction.slots[address_slot];
  uint32_t overflows = 0;
  if (instruction.memory.has_narrow_address) {
    const uint32_t* __restrict bases = warp.row<uint32_t>(slot);
    const uint32_t first = bases[leader];
    for (unsigned lane = 0; lane < warp_size; ++lane)
      offsets[lane] = (bases[lane] - first) & ((lane_bits<LaneMask>[lane] & lanes) != 0 ? ~0U : 0);
    return 0;
  }
  const uint64_t* __restrict bases = warp.row<uint64_t>(slot);
  const uint64_t first = bases[leader];
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const uint32_t active = (lane_bits<LaneMask>[lane] & lanes) != 0 ? ~0U : 0;
    const uint64_t distance = bases[lane] - first;
    offsets[lane] = uint32_t(distance) & active;
    overflows |= uint32_t((distance + 0x80000000) >> 32) & active;
  }
  return overflows != 0 ? uint32_t{is_outside} : 0;
}

[[gnu::always_inline]] inline uint32_t survey_offsets(const int32_t* offsets, uint64_t first,
                                                      uint32_t bytes, const Span& span) {
  const auto least = -int32_t(std::min<uint64_t>(first - span.base, INT32_MAX));
  const auto most = int32_t(std::min<uint64_t>(span.base + span.bytes - bytes - first, INT32_MAX));
  const auto last_compact = int32_t(ResolvedAccess::compact_bytes - bytes);
  const unsigned shift = std::countr_zero(bytes);
  uint32_t flags = 0;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const int32_t offset = offsets[lane];
    flags |= (offset & alignment_bits) | (offset != 0 ? uint32_t{differs} : 0) |
             (uint32_t(offset) != lane << shift ? uint32_t{has_gaps} : 0) |
             (((offset < 0) | (offset > last_compact)) ? uint32_t{is_spread} : 0) |
             (((offset < least) | (offset > most)) ? uint32_t{is_outside} : 0);
  }
  return flags;
}

[[gnu::always_inline]] inline bool bytes_differ(const std::byte* a, const std::byte* b,
                                                unsigned chunks) {
  constexpr unsigned chunk = ResolvedAccess::compact_bytes;
  uint64_t difference = 0;
  for (; chunks != 0; --chunks, a += chunk, b += chunk) {
    for (unsigned i = 0; i < chunk; i += 8) {
      uint64_t x;
      uint64_t y;
      std::memcpy(&x, a + i, 8);
      std::memcpy(&y, b + i, 8);
      difference |= x ^ y;
    }
  }
  return difference != 0;
}

// A quick test, over a few vectors around the access, that most loads of defined values pass.
[[gnu::always_inline]] inline bool is_surely_defined(const ResolvedAccess& resolved,
                                                     unsigned bytes) {
  constexpr unsigned chunk = ResolvedAccess::compact_bytes;
  if (resolved.is_compact) {
    if (resolved.span->bytes < chunk) return false;
    const uint64_t left = resolved.span->base + resolved.span->bytes - resolved.first;
    const uint64_t back = chunk - std::min<uint64_t>(left, chunk);
    return !bytes_differ(resolved.base - back, resolved.shadow - back, 1);
  }
  return resolved.pattern == ResolvedAccess::Pattern::dense &&
         !bytes_differ(resolved.base, resolved.shadow, warp_size * bytes / chunk);
}

[[gnu::noinline]] void locate_in_local_memory(Warp& warp, const Access& access,
                                              ResolvedAccess& resolved) {
  Row<int32_t> offsets;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    offsets[lane] = local_offset(access.addresses[lane] - local_window, lane);
  const Row<int32_t> from_first = std::exchange(resolved.offsets, offsets);
  resolved.pattern = resolved.pattern == ResolvedAccess::Pattern::uniform
                         ? ResolvedAccess::Pattern::dense
                         : ResolvedAccess::Pattern::scattered;
  warp.touch_local_memory();
  resolved.base = warp.row<std::byte>(local_row(0));
  resolved.shadow = warp.has_shadow() ? warp.shadow_row<std::byte>(local_row(0)) : nullptr;
  if (resolved.shadow == nullptr || access.instruction.memory.kind == AccessKind::write) return;
  Access unmoved = access;
  unmoved.addresses.offsets = from_first.data();
  notice_garbage(warp, unmoved, resolved);
}

[[gnu::noinline]] void locate_in_sparse_memory(Warp& warp, const Access& access,
                                               ResolvedAccess& resolved) {
  const auto [host, shadow] =
      warp.launch().context().sparse->locate(access, resolved.offsets.data());
  resolved.base = host;
  resolved.shadow = shadow;
  if (access.instruction.memory.kind != AccessKind::read || shadow != nullptr ||
      resolved.offsets[first_lane(access.lanes)] != 0)
    resolved.pattern = ResolvedAccess::Pattern::scattered;
  if (shadow != nullptr) warp.make_shadow();
}

[[gnu::always_inline]] inline void resolve_lanes(Warp& warp, const Instruction& instruction,
                                                 LaneMask lanes, ResolvedAccess& resolved) {
  const MemoryForm& form = instruction.memory;
  const unsigned bytes = form.bytes();
  const unsigned leader = first_lane(lanes);
  const Slot slot = instruction.slots[address_slot];
  // A narrow sum wraps at 32 bits. Extending its sign keeps an index below zero near its array.
  uint64_t first = form.has_narrow_address
                       ? window_of(form.space) +
                             int32_t(warp.row<uint32_t>(slot)[leader] + instruction.immediate)
                       : warp.row<uint64_t>(slot)[leader] + instruction.immediate;
  const Span* span = warp.launch().find(first, bytes);
  Block* owner = &warp.block();
  if (span == nullptr && (form.reaches_cluster || form.space == Space::generic)) [[unlikely]] {
    owner = &owner_of_shared(warp, instruction, leader, first);
    span = warp.launch().find(first, bytes);
  }
  uint32_t flags = span == nullptr ? uint32_t{is_outside} : 0;
  if (span != nullptr && !form.is_uniform) {
    flags = find_offsets(warp, instruction, lanes, leader, resolved.offsets.data());
    flags |= survey_offsets(resolved.offsets.data(), first, bytes, *span);
  }
  if (form.is_uniform || (flags & is_outside) != 0) {
    if (std::exchange(flags, 0) != 0) lanes = lane_bit(leader);
    resolved.offsets.fill(0);
  }
  resolved.pattern = (flags & differs) == 0    ? ResolvedAccess::Pattern::uniform
                     : (flags & has_gaps) == 0 ? ResolvedAccess::Pattern::dense
                                               : ResolvedAccess::Pattern::scattered;
  const Access access{warp,
                      instruction,
                      lanes,
                      {first, resolved.offsets.data()},
                      span,
                      resolved.pattern == ResolvedAccess::Pattern::dense,
                      owner != &warp.block() ? owner : nullptr};
  resolved.span = span;
  resolved.first = first;
  resolved.lanes = lanes;
  resolved.unknown_lanes = 0;
  resolved.is_compact = (flags & is_spread) == 0;
  if (warp.has_shadow()) [[unlikely]]
    compare_addresses(access, resolved);
  if (span == nullptr && read_past_edge(warp, access, resolved)) [[unlikely]]
    return;
  if (span == nullptr || ((first | flags) & (bytes - 1)) != 0 ||
      (span->space != Space::global && span->space != Space::shared) ||
      (form.space != span->space && form.space != Space::generic)) [[unlikely]]
    check_address(access);
  warp.launch().notify_access(access);

  if (span->space == Space::local) [[unlikely]]
    return locate_in_local_memory(warp, access, resolved);
  if (span->space == Space::shared) {
    resolved.base = owner->shared_memory() + (first - shared_window);
    resolved.shadow = owner->shared_shadow() + (first - shared_window);
  } else if (span->sparse != nullptr) [[unlikely]] {
    return locate_in_sparse_memory(warp, access, resolved);
  } else {
    const auto [host, shadow] = span->storage_at(first);
    resolved.base = host;
    resolved.shadow = shadow;
  }
  if (form.kind == AccessKind::write) {
    if (span->space == Space::global) warp.launch().note_progress();
  } else if (resolved.shadow != nullptr && !is_surely_defined(resolved, bytes)) {
    notice_garbage(warp, access, resolved);
  }
  if (form.is_async) [[unlikely]]
    remember_async_access(warp, access);
}

#ifdef __x86_64__
[[gnu::target("avx2,bmi,bmi2")]] void resolve_with_avx2(Warp& warp, const Instruction& instruction,
                                                        LaneMask lanes, ResolvedAccess& resolved) {
  resolve_lanes(warp, instruction, lanes, resolved);
}
#endif

void resolve_portably(Warp& warp, const Instruction& instruction, LaneMask lanes,
                      ResolvedAccess& resolved) {
  resolve_lanes(warp, instruction, lanes, resolved);
}

}  // namespace

#ifdef __x86_64__
const Resolver resolve_access = host_has_avx2() ? resolve_with_avx2 : resolve_portably;
#else
const Resolver resolve_access = resolve_portably;
#endif

uint64_t read_for_driver(const Warp& warp, const Instruction& instruction, unsigned lane,
                         uint64_t address, unsigned bytes) {
  const Span* span = warp.launch().find(address, bytes);
  if (span == nullptr) {
    warp.fail(instruction, lane, Status::illegal_address,
              fmt::format("made printf or assert read {}", warp.launch().describe(address)));
  }
  uint64_t value = 0;
  if (span->sparse != nullptr) {
    span->sparse->read(address - span->base, bytes, reinterpret_cast<std::byte*>(&value));
    return value;
  }
  for (unsigned i = 0; i < bytes; ++i)
    value |= std::to_integer<uint64_t>(*warp.host_byte(*span, address + i, lane)) << (8 * i);
  return value;
}

}  // namespace opsweep::sim
