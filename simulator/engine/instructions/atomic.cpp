// atom and red. Lanes take effect one at a time, starting at a lane that the schedule chooses.
#include <algorithm>
#include <cstring>

#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/instructions/float_bits.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

struct Update {
  uint64_t old;
  uint64_t operand;
  uint64_t replacement;  // of cas
  unsigned bytes;
  Space space;

  int64_t as_signed(uint64_t value) const { return bytes == 8 ? int64_t(value) : int32_t(value); }
};

void run_atomic(Warp& warp, const Instruction& instruction, LaneMask lanes,
                uint64_t (*update)(const Update&)) {
  const unsigned bytes = instruction.memory.bytes();
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * bytes);
  const auto source = [&](size_t position, unsigned lane) {
    const Slot slot = instruction.slots[position];
    return bytes == 8 ? warp.row<uint64_t>(slot)[lane] : warp.row<uint32_t>(slot)[lane] & mask;
  };
  const unsigned leader = warp.launch().context().schedule.leading_lane();
  const Slot result = instruction.slots[0];
  for_each_resolved(warp, instruction, lanes, [&](const ResolvedAccess& resolved) {
    // Memory with no shadow is updated once, and its old value goes to the shadow registers too.
    const bool for_both = warp.has_shadow() && resolved.shadow == nullptr;
    bool changed = false;
    for_each_lane(std::rotr(resolved.lanes, leader), [&](unsigned turn) {
      const unsigned lane = (turn + leader) % warp_size;
      uint64_t old = 0;
      std::memcpy(&old, resolved.at(lane), bytes);
      const uint64_t value =
          update({old, source(1, lane), source(2, lane), bytes, resolved.span->space}) & mask;
      std::memcpy(resolved.at(lane), &value, bytes);
      changed |= value != old;
      const auto write_result = [&](auto word) {
        warp.row<decltype(word)>(result)[lane] = word;
        if (for_both) warp.shadow_row<decltype(word)>(result)[lane] = word;
      };
      bytes == 8 ? write_result(old) : write_result(uint32_t(old));
    });
    if (warp.in_shadow()) return;
    if (!changed) warp.note_polling(resolved.span->space);
    if (changed && resolved.span->space == Space::global) warp.launch().note_progress();
  });
}

template <class Function>
Handler atomic(Function /*function*/) {
  return [](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    run_atomic(warp, instruction, lanes,
               [](const Update& update) -> uint64_t { return Function{}(update); });
  };
}

template <class Half>
Handler half_sum() {
  return atomic([](const Update& u) {
    const auto sum = [&](unsigned shift) {
      return Half::narrow(Half::widen(u.old >> shift) + Half::widen(u.operand >> shift)) << shift;
    };
    return sum(0) | sum(16);
  });
}

Handler float_sum(Decoder& decoder, Type type) {
  decoder.require(decoder.take("add") && decoder.take("noftz") == is_half(type));
  if (is_half(type)) return element_of(type) == Type::f16 ? half_sum<F16>() : half_sum<Bf16>();
  if (type == Type::f64) {
    return atomic([](const Update& u) {
      return bits_of(std::bit_cast<double>(u.old) + std::bit_cast<double>(u.operand));
    });
  }
  // Global memory flushes subnormals, and shared memory does not.
  return atomic([](const Update& u) {
    const auto kept = [&](float a) { return u.space == Space::shared ? a : flushed(a); };
    return bits_of(canonical(kept(kept(f32_of(u.old)) + kept(f32_of(u.operand)))));
  });
}

Handler integer_update(Decoder& decoder, Type type) {
  decoder.require(size_of(type) >= 4);
  if (decoder.take("add")) return atomic([](const Update& u) { return u.old + u.operand; });
  if (decoder.take("exch")) return atomic([](const Update& u) { return u.operand; });
  if (decoder.take("and")) return atomic([](const Update& u) { return u.old & u.operand; });
  if (decoder.take("or")) return atomic([](const Update& u) { return u.old | u.operand; });
  if (decoder.take("xor")) return atomic([](const Update& u) { return u.old ^ u.operand; });
  if (is_signed(type)) {
    if (decoder.take_one({"min", "max"}) == 0) {
      return atomic(
          [](const Update& u) { return std::min(u.as_signed(u.old), u.as_signed(u.operand)); });
    }
    return atomic(
        [](const Update& u) { return std::max(u.as_signed(u.old), u.as_signed(u.operand)); });
  }
  if (decoder.take("min"))
    return atomic([](const Update& u) { return std::min(u.old, u.operand); });
  if (decoder.take("max"))
    return atomic([](const Update& u) { return std::max(u.old, u.operand); });
  if (decoder.take_one({"inc", "dec"}) == 0) {
    return atomic([](const Update& u) { return u.old >= u.operand ? 0 : u.old + 1; });
  }
  return atomic(
      [](const Update& u) { return u.old == 0 || u.old > u.operand ? u.operand : u.old - 1; });
}

void decode_atomic(Decoder& decoder) {
  MemoryForm form = take_memory_form(decoder, AccessKind::atomic);
  take_cache_hint(decoder);
  const Type type = decoder.take_type();
  decoder.require(size_of(type) >= 2);
  form.element_bytes = size_of(type);
  const size_t first = decoder.mnemonic() == "atom" ? 1 : 0;
  const Operand& result = decoder.operand(0);
  form.result_is_used =
      result.form == Operand::Form::reg && decoder.state().register_use.read[result.index];
  form.is_conditional =
      decoder.mentions(".cas") || decoder.mentions(".min") || decoder.mentions(".max");
  const bool swaps = decoder.take("cas");
  const Handler handler =
      swaps ? atomic([](const Update& u) { return u.old == u.operand ? u.replacement : u.old; })
      : is_float(type) ? float_sum(decoder, type)
                       : integer_update(decoder, type);
  const Slot operand = decoder.source(first + 1, type);
  const Slot replacement = swaps ? decoder.source(first + 2, type) : operand;
  Instruction& instruction = emit_access(decoder, handler, form, decoder.operand(first));
  instruction.slots[1] = operand;
  instruction.slots[2] = replacement;
  const Slot old = decoder.add_result(0);
  if (first == 1) decoder.assign(type, old);
}

}  // namespace

const Rules atomic_rules = {{"atom", decode_atomic}, {"red", decode_atomic}};

}  // namespace opsweep::sim
