#include "simulator/engine/instructions/fragment.hpp"

#include <fmt/core.h>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

void require_full_warp(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (lanes == all_lanes) return;
  warp.fail(instruction, first_lane(lanes), Status::illegal_instruction,
            fmt::format("ran a matrix instruction without lanes {:#010x} of its warp", ~lanes));
}

Instruction& emit_transfer(Decoder& decoder, AccessKind kind, Addresses addresses, Type type) {
  const MemoryForm form{
      .kind = kind, .space = addresses.space, .element_bytes = uint8_t(size_of(type))};
  return emit_access(decoder, transfer_handler(kind, type),
                     {form, addresses.row, window_of(addresses.space)});
}

}  // namespace

Type take_multiplicand_type(Decoder& decoder, bool is_a) {
  const bool e5m2_is_next = is_a && decoder.mentions(".e5m2.e4m3");
  if (!e5m2_is_next && decoder.take("e4m3")) return Type::e4m3;
  return decoder.take("e5m2") ? Type::e5m2 : decoder.take_type();
}

MatrixShape take_shape(Decoder& decoder, std::initializer_list<MatrixShape> shapes) {
  for (const MatrixShape shape : shapes) {
    if (decoder.take(fmt::format("m{}n{}k{}", shape.m, shape.n, shape.k))) return shape;
  }
  decoder.reject();
}

std::span<const Operand> vector_parts(Decoder& decoder, size_t position, size_t count) {
  const Operand& operand = decoder.operand(position);
  const auto parts =
      operand.form == Operand::Form::vector ? std::span(operand.parts) : std::span(&operand, 1);
  if (parts.size() != count) decoder.reject("a fragment of the wrong size");
  return parts;
}

void sync_full_warp(Decoder& decoder, bool orders_memory) {
  decoder.require(decoder.take("sync") && decoder.take("aligned"));
  emit_warp_sync(decoder, orders_memory);
  decoder.emit(require_full_warp);
}

Addresses take_addresses(Decoder& decoder, size_t position) {
  const Operand& address = decoder.operand(position);
  decoder.require(address.form == Operand::Form::address);
  const Operand& base = address.parts[0];
  const Space space = space_of(decoder, take_space(decoder), base);
  const bool is_narrow =
      base.form == Operand::Form::reg && !is_wide(decoder.state().function.registers[base.index]);
  decoder.require(space == Space::shared ||
                  (!is_narrow && (space == Space::generic || space == Space::global)));
  const Type type = is_narrow ? Type::u32 : Type::u64;
  const Slot sum = decoder.apply(
      add_handler(type), {decoder.source(base, type), decoder.constant(address.value, type)});
  return {space, is_narrow ? decoder.widen(sum, true) : sum};
}

CellPlaces cell_places(const Warp& warp, const Slot*& slots, const Fragment& fragment) {
  CellPlaces places(size_t{fragment.lines()} * fragment.length());
  const unsigned per_register = fragment.per_register();
  for (unsigned element = 0; element < fragment.registers() * per_register; ++element) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const auto [line, along] = fragment.cell(lane, element);
      places[line * fragment.length() + along] = warp.row<std::byte>(
          slots[element / per_register] + lane * size_of(fragment.register_type()) +
          element % per_register * size_of(fragment.type()));
    }
  }
  slots += fragment.registers();
  return places;
}

Slot emit_load(Decoder& decoder, Addresses from, Type type) {
  emit_transfer(decoder, AccessKind::read, from, type);
  return decoder.add_result(0);
}

void emit_store(Decoder& decoder, Addresses to, Type type, Slot value) {
  emit_transfer(decoder, AccessKind::write, to, type).slots[0] = value;
}

}  // namespace opsweep::sim
