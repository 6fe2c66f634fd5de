// mov, cvta and isspacep.
#include <vector>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

// The type of each part, where a value of `type` is the vector `packed`.
Type part_type(Decoder& decoder, Type type, const Operand& packed) {
  const size_t count = packed.parts.size();
  decoder.require(is_untyped(type) && (count == 2 || count == 4) && size_of(type) >= count);
  const size_t bytes = size_of(type) / count;
  return bytes == 1 ? Type::b8 : bytes == 2 ? Type::b16 : Type::b32;
}

Slot pack(Decoder& decoder, Type type, const Operand& vector) {
  const Type part = part_type(decoder, type, vector);
  std::vector<Slot> parts;
  parts.reserve(vector.parts.size());
  for (const Operand& operand : vector.parts) parts.push_back(decoder.source(operand, part));
  for (unsigned bytes = size_of(part); parts.size() > 1; bytes *= 2) {
    const Handler join = bytes == 4
                             ? map<uint64_t, uint32_t, uint32_t>(
                                   [](uint64_t low, uint64_t high) { return low | high << 32; })
                         : bytes == 2 ? pack_halves_handler()
                                      : map_alike<uint32_t, 2>([](uint32_t low, uint32_t high) {
                                          return (low & 0xff) | high << 8;
                                        });
    for (size_t i = 0; i < parts.size() / 2; ++i)
      parts[i] = decoder.apply(join, {parts[2 * i], parts[2 * i + 1]});
    parts.resize(parts.size() / 2);
  }
  return parts[0];
}

void unpack(Decoder& decoder, Type type, const Operand& vector) {
  const Type part = part_type(decoder, type, vector);
  // Widening also makes a copy, which no part can overwrite.
  Slot packed = decoder.source(1, type);
  if (!is_wide(type)) packed = decoder.widen(packed, false);
  for (size_t i = 0; i < vector.parts.size(); ++i) {
    if (vector.parts[i].form == Operand::Form::sink) continue;
    decoder.assign(vector.parts[i], part,
                   decoder.apply(extract_handler(), {packed}, 8 * size_of(part) * i));
  }
}

void decode_move(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (decoder.operand(0).form == Operand::Form::vector)
    return unpack(decoder, type, decoder.operand(0));
  const Operand& from = decoder.operand(1);
  decoder.assign(type, from.form == Operand::Form::vector ? pack(decoder, type, from)
                                                          : decoder.source(from, type));
}

void decode_convert_address(Decoder& decoder) {
  const bool from_generic = decoder.take("to");
  const Space space = take_space(decoder);
  decoder.require(space != Space::generic && decoder.take("u64"));
  const uint64_t window = window_of(space);
  Slot address = decoder.source(1, Type::u64);
  if (window != 0) {
    address =
        decoder.apply(add_handler(Type::u64),
                      {address, decoder.constant(from_generic ? 0 - window : window, Type::u64)});
  }
  decoder.assign(Type::u64, address);
}

void decode_is_in_space(Decoder& decoder) {
  const Space space = take_space(decoder);
  decoder.require(space == Space::global || space == Space::shared || space == Space::local);
  const Handler inside = map<bool, uint64_t, uint64_t, uint64_t>(
      [](uint64_t address, uint64_t base, uint64_t bytes) { return address - base < bytes; });
  decoder.assign(
      Type::pred,
      decoder.apply(
          inside,
          {decoder.source(1, Type::u64), decoder.constant(window_of(space), Type::u64),
           decoder.constant(space == Space::global ? shared_window : window_bytes, Type::u64)}));
}

}  // namespace

const Rules move_rules = {
    {"mov", decode_move}, {"cvta", decode_convert_address}, {"isspacep", decode_is_in_space}};

}  // namespace opsweep::sim
