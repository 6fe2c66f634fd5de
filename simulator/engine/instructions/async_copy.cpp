// cp.async. The destination holds garbage from the copy's start until its thread waits for it, so
// code that waits too little reads garbage, and both moments are checked for races.
#include <algorithm>
#include <cstring>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

// Visits the rows that a store reads, in the warp's registers and then in their shadow.
template <class Visit>
void for_each_operand(const Warp& warp, const Instruction& store, const Visit& visit) {
  for (const bool shadow : {false, true}) {
    const auto row = [&](size_t position) {
      const Slot slot = store.slots[position];
      return shadow ? warp.shadow_row<std::byte>(slot) : warp.row<std::byte>(slot);
    };
    visit(row(address_slot), wide_row_bytes);
    for (size_t i = 0; i < store.memory.elements; ++i) visit(row(i), wide_row_bytes / 2);
  }
}

// Wraps a store's handler, which is kept in `inner`: saves its operands and stores garbage.
void start_copy(Warp& warp, const Instruction& store, LaneMask lanes) {
  warp.make_shadow();
  PendingCopy copy{&store, lanes};
  for_each_operand(warp, store, [&](const std::byte* row, size_t bytes) {
    copy.operands.insert(copy.operands.end(), row, row + bytes);
  });
  warp.pending_copies().push_back(std::move(copy));
  for (int file = 0; file < 2; ++file, warp.swap_with_shadow()) {
    for (size_t i = 0; i < store.memory.elements; ++i)
      std::fill_n(warp.row<uint32_t>(store.slots[i]), warp_size, warp.garbage_word());
  }
  store.inner(warp, store, lanes);
}

void commit_copies(Warp& warp, const Instruction& /*commit*/, LaneMask lanes) {
  for (PendingCopy& copy : warp.pending_copies())
    for_each_lane(lanes, [&](unsigned lane) { ++copy.commits[lane]; });
}

// Completes all but each lane's latest `immediate` groups.
void wait_for_copies(Warp& warp, const Instruction& wait, LaneMask lanes) {
  for (PendingCopy& copy : warp.pending_copies()) {
    LaneMask due = 0;
    for_each_lane(copy.lanes & lanes, [&](unsigned lane) {
      if (copy.commits[lane] > wait.immediate) due |= lane_bit(lane);
    });
    if (due == 0) continue;
    const std::byte* saved = copy.operands.data();
    for_each_operand(warp, *copy.store, [&](std::byte* row, size_t bytes) {
      std::memcpy(row, saved, bytes);
      saved += bytes;
    });
    copy.store->inner(warp, *copy.store, due);
    copy.lanes &= ~due;
  }
  std::erase_if(warp.pending_copies(), [](const PendingCopy& copy) { return copy.lanes == 0; });
}

// How many bytes each lane reads, where an operand says so. The rest are zeros.
std::optional<Slot> take_source_size(Decoder& decoder, unsigned bytes, size_t operands) {
  if (operands < 4) return std::nullopt;
  const Operand& size = decoder.operand(3);
  if (size.form != Operand::Form::reg ||
      decoder.state().function.registers[size.index] != Type::pred)
    return decoder.source(size, Type::u32);
  return decoder.apply(select_handler(Type::u32), {decoder.constant(0), decoder.constant(bytes),
                                                   decoder.source(size, Type::pred)});
}

std::vector<Slot> read_source(Decoder& decoder, unsigned bytes, std::optional<Slot> size) {
  std::vector<Slot> words(bytes / 4);
  for (Slot& word : words) word = decoder.apply(move_handler(Type::b32), {decoder.constant(0)});
  const Slot full_size = decoder.constant(bytes);
  const Slot is_full =
      size ? decoder.apply(equal_handler(Type::u32), {*size, full_size}) : true_slot;
  decoder.where(is_full, [&] {
    const MemoryForm form{
        .space = Space::global, .element_bytes = 4, .elements = uint8_t(words.size())};
    Instruction& load = emit_access(decoder, transfer_handler(AccessKind::read, Type::b32), form,
                                    decoder.operand(1));
    std::copy(words.begin(), words.end(), load.slots.begin());
  });
  const Handler is_between = map<bool, uint32_t, uint32_t, uint32_t>(
      [](uint32_t low, uint32_t a, uint32_t high) { return (low < a) & (a < high); });
  const Handler insert = map_alike<uint32_t, 3>(
      [](uint32_t word, uint32_t byte, uint32_t shift) { return word | (byte & 0xff) << shift; });
  for (unsigned i = 0; size && i + 1 < bytes; ++i) {
    decoder.where(decoder.apply(is_between, {decoder.constant(i), *size, full_size}), [&] {
      emit_access(decoder, transfer_handler(AccessKind::read, Type::b8),
                  {.space = Space::global, .element_bytes = 1}, decoder.operand(1))
          .immediate += i;
      const Slot byte = decoder.add_result(0);
      decoder.emit(insert, {words[i / 4], words[i / 4], byte, decoder.constant(i % 4 * 8)});
    });
  }
  return words;
}

void decode_copy(Decoder& decoder) {
  const bool skips_first_cache = decoder.take_one({"ca", "cg"}) == 1;
  decoder.take_one({"shared", "shared::cta"});
  decoder.take_one({"global"});
  decoder.take_any({"L2::64B", "L2::128B", "L2::256B"});
  size_t operands = decoder.operand_count();
  if (decoder.take("L2::cache_hint")) decoder.operand(--operands);
  const uint64_t bytes = decoder.operand(2).value;
  decoder.require(decoder.operand(2).form == Operand::Form::integer && operands <= 4 &&
                  (bytes == 16 || (!skips_first_cache && (bytes == 4 || bytes == 8))));
  const std::vector<Slot> words =
      read_source(decoder, bytes, take_source_size(decoder, bytes, operands));

  const MemoryForm form{.kind = AccessKind::write,
                        .space = Space::shared,
                        .element_bytes = 4,
                        .elements = uint8_t(words.size())};
  Target target = resolve_target(decoder, form, decoder.operand(0));
  // The wait restores the saved operands, so they must be temporaries and not live registers.
  target.addresses = decoder.apply(move_handler(Type::b64), {target.addresses});
  Instruction& store = emit_access(decoder, start_copy, target);
  store.inner = transfer_handler(AccessKind::write, Type::b32);
  std::copy(words.begin(), words.end(), store.slots.begin());
}

void decode_async_copy(Decoder& decoder) {
  decoder.take_one({"async"});
  const auto action = decoder.take_any({"commit_group", "wait_all", "wait_group"});
  if (!action) return decode_copy(decoder);
  if (*action <= 1) decoder.emit_effect(commit_copies);
  if (*action == 0) return;
  decoder.require(*action == 1 || decoder.operand(0).form == Operand::Form::integer);
  const uint64_t groups = *action == 1 ? 0 : decoder.operand(0).value;
  decoder.emit_effect(wait_for_copies).immediate = groups;
}

}  // namespace

const Rules async_copy_rules = {{"cp", decode_async_copy}};

}  // namespace opsweep::sim
