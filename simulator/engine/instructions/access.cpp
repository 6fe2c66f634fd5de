#include "simulator/engine/instructions/access.hpp"

#include <fmt/core.h>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/machine/block.hpp"

namespace opsweep::sim {
namespace {

uint64_t local_offset(uint64_t offset, uint64_t lane) {
  return offset / 8 * wide_row_bytes + lane * 8 + offset % 8;
}

[[gnu::noinline]] void notify(const Access& access) {
  const Warp& warp = access.warp;
  if (warp.has_shadow()) {
    const Slot slot = access.instruction.slots[address_slot];
    LaneMask differing = 0;
    for_each_lane(access.lanes, [&](unsigned lane) {
      if (warp.row<uint64_t>(slot)[lane] != warp.shadow_row<uint64_t>(slot)[lane])
        differing |= lane_bit(lane);
    });
    warp.notify_undefined(access.instruction, differing, UndefinedEvent::Kind::address);
  }
  warp.launch().notify(&Observer::on_access, access);
}

// Fills in the addresses and offsets of `lanes`, and gives idle lanes the first one's. Returns the
// addresses or-ed together, or nothing if one lies outside `span`. Each test is an "or" over the
// warp, which vectorises.
[[gnu::always_inline]] inline std::optional<uint64_t> compute_addresses(
    const Warp& warp, const Instruction& instruction, LaneMask lanes, const Span& span,
    Row<uint64_t>& addresses, ResolvedAccess& resolved) {
  const auto* bases = warp.row<uint64_t>(instruction.slots[address_slot]);
  const uint64_t displacement = instruction.immediate;
  const uint64_t bytes = instruction.memory.bytes();
  const uint64_t first = bases[first_lane(lanes)] + displacement;
  const uint64_t start = span.base;
  const uint64_t last = span.bytes - bytes;
  uint64_t outside = 0;
  uint64_t address_bits = 0;
  uint64_t differences = 0;
  uint64_t gaps = 0;
  uint64_t in_row = first;
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (unsigned lane = 0; lane < warp_size; ++lane, in_row += bytes) {
    const uint64_t active = (lane_bits<uint64_t>[lane] & lanes) != 0 ? ~uint64_t{0} : 0;
    const uint64_t address = first ^ (((bases[lane] + displacement) ^ first) & active);
    addresses[lane] = address;
    resolved.offsets[lane] = address - start;
    outside |= (address - start) | (last - (address - start));
    address_bits |= address;
    differences |= address ^ first;
    gaps |= address ^ in_row;
  }
  if (outside >> 63 != 0) return std::nullopt;
  if (differences != 0)
    resolved.pattern =
        gaps == 0 ? ResolvedAccess::Pattern::dense : ResolvedAccess::Pattern::scattered;
  return address_bits;
}

[[gnu::always_inline]] inline void resolve_lanes(Warp& warp, const Instruction& instruction,
                                                 LaneMask lanes, ResolvedAccess& resolved) {
  const unsigned leader = first_lane(lanes);
  const uint64_t first =
      warp.row<uint64_t>(instruction.slots[address_slot])[leader] + instruction.immediate;
  const Span* span = warp.launch().find(first, instruction.memory.bytes());
  const bool is_uniform = instruction.memory.is_uniform;
  Row<uint64_t> addresses;
  std::optional<uint64_t> address_bits;
  resolved.pattern = ResolvedAccess::Pattern::uniform;
  if (span != nullptr && !is_uniform)
    address_bits = compute_addresses(warp, instruction, lanes, *span, addresses, resolved);
  if (!address_bits) {
    if (span == nullptr || !is_uniform) lanes = lane_bit(leader);
    addresses.fill(first);
  }
  const Access access{warp,
                      instruction,
                      lanes,
                      addresses,
                      address_bits.value_or(first),
                      span,
                      resolved.pattern == ResolvedAccess::Pattern::dense};
  notify(access);
  // The address checker stops a launch before it gets here.
  if (span == nullptr) std::abort();

  resolved.base = warp.host_base(*span);
  resolved.span = span;
  resolved.lanes = lanes;
  const uint64_t offset = first - span->base;
  if (span->space != Space::local) {
    if (!address_bits) resolved.offsets.fill(offset);
  } else if (resolved.pattern == ResolvedAccess::Pattern::uniform) {
    for (uint64_t lane = 0; lane < warp_size; ++lane)
      resolved.offsets[lane] = local_offset(offset, lane);
    resolved.pattern = ResolvedAccess::Pattern::dense;
  } else {
    for (uint64_t lane = 0; lane < warp_size; ++lane)
      resolved.offsets[lane] = local_offset(resolved.offsets[lane], lane);
    resolved.pattern = ResolvedAccess::Pattern::scattered;
  }
  prepare_shadow(warp, access, resolved);
}

#ifdef __x86_64__
[[gnu::target("avx2,bmi,bmi2")]] void resolve_with_avx2(Warp& warp, const Instruction& instruction,
                                                        LaneMask lanes, ResolvedAccess& resolved) {
  resolve_lanes(warp, instruction, lanes, resolved);
}
#endif

[[gnu::noinline]] void resolve_portably(Warp& warp, const Instruction& instruction, LaneMask lanes,
                                        ResolvedAccess& resolved) {
  resolve_lanes(warp, instruction, lanes, resolved);
}

}  // namespace

void resolve_access(Warp& warp, const Instruction& instruction, LaneMask lanes,
                    ResolvedAccess& resolved) {
#ifdef __x86_64__
  static const bool has_avx2 = host_has_avx2();
  if (has_avx2) return resolve_with_avx2(warp, instruction, lanes, resolved);
#endif
  resolve_portably(warp, instruction, lanes, resolved);
}

uint64_t read_for_driver(const Warp& warp, const Instruction& instruction, unsigned lane,
                         uint64_t address, unsigned bytes) {
  const Span* span = warp.launch().find(address, bytes);
  if (span == nullptr) {
    warp.fail(instruction, lane, Status::illegal_address,
              fmt::format("made printf or assert read {}", warp.launch().describe(address)));
  }
  uint64_t value = 0;
  for (unsigned i = 0; i < bytes; ++i) {
    const uint64_t offset = address - span->base + i;
    const std::byte byte =
        warp.host_base(*span)[span->space == Space::local ? local_offset(offset, lane) : offset];
    value |= std::to_integer<uint64_t>(byte) << (8 * i);
  }
  return value;
}

Space take_space(Decoder& decoder) {
  if (decoder.take("shared::cta")) return Space::shared;
  if (decoder.take_any({"param::entry", "param::func"})) return Space::param;
  const auto choice = decoder.take_any({"global", "const", "shared", "local", "param"});
  return choice ? static_cast<Space>(*choice + 1) : Space::generic;
}

Space space_of(const Decoder& decoder, Space stated, const Operand& base) {
  const Variable* variable = decoder.variable_of(base);
  return variable != nullptr && stated == Space::generic ? variable->space : stated;
}

MemoryForm take_memory_form(Decoder& decoder, AccessKind kind) {
  MemoryForm form{.kind = kind, .space = take_space(decoder)};
  if (const auto ordering =
          decoder.take_any({"weak", "relaxed", "acquire", "release", "acq_rel"})) {
    form.ordering = static_cast<Ordering>(*ordering);
  } else if (decoder.take("volatile") || kind == AccessKind::atomic) {
    form.ordering = Ordering::relaxed;
  }
  form.scope =
      static_cast<Scope>(decoder.take_any({"cta", "gpu", "sys"}).value_or(size_t(Scope::device)));
  // These bypass the L1 cache, and older code uses them in place of volatile.
  if (decoder.take_any({"cg", "cv", "wt"}) && form.ordering == Ordering::weak)
    form.ordering = Ordering::relaxed;
  while (decoder.take_any({"nc", "ca", "cs", "lu", "wb", "L1::evict_normal", "L1::evict_unchanged",
                           "L1::evict_first", "L1::evict_last", "L1::no_allocate", "L2::64B",
                           "L2::128B", "L2::256B"})) {
  }
  return form;
}

Target resolve_target(Decoder& decoder, MemoryForm form, const Operand& operand) {
  decoder.require(operand.form == Operand::Form::address);
  const Operand& base = operand.parts[0];
  const Function& function = decoder.state().function;
  form.space = space_of(decoder, form.space, base);
  if (form.space == Space::param && !function.is_kernel) form.space = Space::local;

  form.is_uniform = base.form == Operand::Form::reg
                        ? decoder.state().invariants.registers[base.index]
                        : decoder.variable_of(base) != nullptr;

  uint64_t displacement = operand.value;
  Slot addresses = 0;
  if (base.form == Operand::Form::reg && !is_wide(function.registers[base.index])) {
    decoder.require(window_of(form.space) != 0);
    addresses = decoder.source(base, Type::u32);
    // The sum wraps at 32 bits. Extending its sign keeps an index below zero near its array.
    if (displacement != 0) {
      addresses = decoder.apply(add_handler(Type::u32),
                                {addresses, decoder.constant(std::exchange(displacement, 0))});
    }
    addresses = decoder.widen(addresses, true);
  } else {
    addresses = decoder.source(base, Type::u64);
  }
  return {form, addresses, displacement + window_of(form.space)};
}

Instruction& emit_access(Decoder& decoder, Handler handler, const Target& target) {
  Instruction& instruction = decoder.emit_effect(handler);
  instruction.slots[address_slot] = target.addresses;
  instruction.immediate = target.displacement;
  instruction.memory = target.form;
  return instruction;
}

}  // namespace opsweep::sim
