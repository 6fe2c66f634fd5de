// mov, address conversion and the special registers.
#include <vector>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/access.hpp"
#include "simulator/engine/instructions/instructions.hpp"
#include "simulator/engine/machine/block.hpp"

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

// `value` takes the warp, the axis and a lane.
template <class Value>
Handler special(Value /*value*/) {
  return vectorised([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    fill_row<uint32_t>(warp, instruction.slots[0], lanes,
                       [&](unsigned lane) { return Value{}(warp, instruction.immediate, lane); });
  });
}

Handler thread_index_handler() {
  return vectorised([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const Dim3& extent = warp.launch().config().block;
    const uint64_t axis = instruction.immediate;
    const Slot slot = instruction.slots[0];
    if (extent[1] * extent[2] == 1) {
      const uint32_t first = warp.index() * warp_size;
      const uint32_t kept = axis == 0 ? UINT32_MAX : 0;
      fill_row<uint32_t>(warp, slot, lanes, [=](unsigned lane) { return (first + lane) & kept; });
    } else {
      fill_row<uint32_t>(warp, slot, lanes,
                         [&](unsigned lane) { return warp.thread_index(lane)[axis]; });
    }
  });
}

Handler find_axis_register(std::string_view name) {
  if (name == "%tid") return thread_index_handler();
  if (name == "%ntid")
    return special(
        [](Warp& warp, size_t axis, unsigned) { return warp.launch().config().block[axis]; });
  if (name == "%ctaid")
    return special([](Warp& warp, size_t axis, unsigned) { return warp.block().index()[axis]; });
  if (name == "%nctaid")
    return special(
        [](Warp& warp, size_t axis, unsigned) { return warp.launch().config().grid[axis]; });
  return nullptr;
}

Handler find_plain_register(std::string_view name) {
  if (name == "%laneid") return special([](Warp&, size_t, unsigned lane) { return lane; });
  if (name == "%warpid") return special([](Warp& warp, size_t, unsigned) { return warp.index(); });
  if (name == "%lanemask_eq")
    return special([](Warp&, size_t, unsigned lane) { return lane_bit(lane); });
  if (name == "%lanemask_lt")
    return special([](Warp&, size_t, unsigned lane) { return lane_bit(lane) - 1; });
  if (name == "%lanemask_le")
    return special([](Warp&, size_t, unsigned lane) { return all_lanes >> (31 - lane); });
  if (name == "%lanemask_ge")
    return special([](Warp&, size_t, unsigned lane) { return all_lanes << lane; });
  if (name == "%lanemask_gt")
    return special([](Warp&, size_t, unsigned lane) { return all_lanes << lane << 1; });
  if (name == "%clock" || name == "%clock64")
    return special([](Warp& warp, size_t, unsigned) { return warp.block().steps(); });
  if (name == "%globaltimer" || name == "%globaltimer_lo") return find_plain_register("%clock");
  if (name == "%smid")
    return special(
        [](Warp& warp, size_t, unsigned) { return warp.block().number() % multiprocessors; });
  // Cooperative groups find the grid's barrier here.
  if (name == "%envreg1")
    return special(
        [](Warp& warp, size_t, unsigned) { return warp.launch().grid_workspace() >> 32; });
  if (name == "%envreg2")
    return special([](Warp& warp, size_t, unsigned) { return warp.launch().grid_workspace(); });
  if (name == "%dynamic_smem_size") {
    return special(
        [](Warp& warp, size_t, unsigned) { return warp.launch().config().dynamic_shared_bytes; });
  }
  return nullptr;
}

}  // namespace

std::optional<Slot> read_special_register(Decoder& decoder, std::string_view name) {
  if (name == "WARP_SZ") return decoder.constant(warp_size);
  if (name == "%nsmid") return decoder.constant(multiprocessors);
  if (name == "%nwarpid") return decoder.constant(2 * max_warps);
  if (name == "%reserved_smem_offset_1") return decoder.constant(0);
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const Handler handler =
      has_axis ? find_axis_register(name.substr(0, name.size() - 2)) : find_plain_register(name);
  if (handler == nullptr) return std::nullopt;
  return decoder.apply(handler, {}, has_axis ? name.back() - 'x' : 0);
}

Rules move_rules() {
  static constexpr Rule rules[] = {
      {"mov", decode_move}, {"cvta", decode_convert_address}, {"isspacep", decode_is_in_space}};
  return rules;
}

}  // namespace opsweep::sim
