// Logic, shifts and bit fields.
#include <algorithm>
#include <bit>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

template <class T>
constexpr uint32_t width_of = 8 * sizeof(T);

Type take_bits(Decoder& decoder, unsigned least_bytes) {
  const Type type = decoder.take_type();
  decoder.require(!is_float(type) && size_of(type) >= least_bytes);
  return type;
}

// The bits of a count that .wrap or .clamp keeps.
Slot take_count_mask(Decoder& decoder) {
  return decoder.constant(decoder.take_one({"wrap", "clamp"}) == 0 ? 31 : UINT32_MAX);
}

template <Logic logic>
void decode_logic(Decoder& decoder) {
  const Type type = take_bits(decoder, 0);
  decoder.assign(type, decoder.apply(logic_handler(logic, type),
                                     {decoder.source(1, type), decoder.source(2, type)}));
}

void decode_not(Decoder& decoder) {
  const Type type = take_bits(decoder, 0);
  decoder.assign(type,
                 decoder.apply(logic_handler(Logic::bit_xor, type),
                               {decoder.source(1, type), decoder.constant(~uint64_t{0}, type)}));
}

void decode_logical_not(Decoder& decoder) {
  const Type type = take_bits(decoder, 2);
  const auto is_zero = []<class T>(T a) -> T { return a == 0 ? 1 : 0; };
  decoder.assign(type,
                 decoder.apply(by_width<1>(type, is_zero), {decoder.extended_source(1, type)}));
}

void decode_lop3(Decoder& decoder) {
  decoder.take_one({"b32"});
  const Handler handler = map<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
        const auto choose = [](uint32_t by, uint32_t set, uint32_t clear) {
          return (by & set) | (~by & clear);
        };
        const auto by_c = [&](unsigned row) {
          return choose(c, 0 - (table >> (row + 1) & 1), 0 - (table >> row & 1));
        };
        return choose(a, choose(b, by_c(6), by_c(4)), choose(b, by_c(2), by_c(0)));
      });
  const auto source = [&](size_t position) { return decoder.source(position, Type::b32); };
  const Slot result = decoder.apply(handler, {source(1), source(2), source(3), source(4)});
  const auto logic = decoder.take_any({"and", "or"});
  if (!logic) return decoder.assign(Type::b32, result);
  const Operand& pair = decoder.operand(0);
  decoder.require(pair.form == Operand::Form::pair);
  const Slot any =
      decoder.apply(equal_handler(Type::b32), {result, decoder.constant(0)}, all_lanes);
  decoder.assign(pair.parts[1], Type::pred,
                 decoder.apply(logic_handler(Logic(*logic), Type::pred),
                               {any, decoder.source(5, Type::pred)}));
  decoder.assign(pair.parts[0], Type::b32, result);
}

// Shifts clamp their count to the width. The count is widened to match, so the loop vectorises.
void decode_shift(Decoder& decoder) {
  const Type type = take_bits(decoder, 2);
  const bool left = decoder.mnemonic() == "shl";
  const Slot value = left ? decoder.source(1, type) : decoder.extended_source(1, type);
  Slot count = 0;
  if (decoder.operand(2).form == Operand::Form::integer) {
    count = decoder.constant(uint32_t(decoder.operand(2).value), type);
  } else {
    count = decoder.source(2, Type::u32);
    if (is_wide(type)) count = decoder.widen(count, false);
  }
  const auto shift_left = []<class T>(T a, T by) { return by < width_of<T> ? a << by : 0; };
  const auto shift_right = []<class T>(T a, T by) { return by < width_of<T> ? a >> by : 0; };
  const auto shift_sign = []<class T>(T a, T by) {
    const T sign = 0 - (a >> (width_of<T> - 1));
    return (by < width_of<T> ? (a ^ sign) >> by : 0) ^ sign;
  };
  const Handler handler = left              ? by_width<2>(type, shift_left)
                          : is_signed(type) ? by_width<2>(type, shift_sign)
                                            : by_width<2>(type, shift_right);
  decoder.assign(type, decoder.apply(handler, {value, count}));
}

void decode_funnel_shift(Decoder& decoder) {
  decoder.take_one({"b32"});
  const bool left = decoder.take_one({"l", "r"}) == 0;
  Slot count = decoder.source(3, Type::u32);
  if (decoder.take_one({"wrap", "clamp"}) == 0) {
    count = decoder.apply(logic_handler(Logic::bit_and, Type::b32), {count, decoder.constant(31)});
  }
  const Handler handler = map_each<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint64_t low, uint64_t high, uint32_t by, uint32_t leftwards) {
        by = std::min(by, 32U);
        return (high << 32 | low) >> (leftwards != 0 ? 32 - by : by);
      });
  decoder.assign(Type::b32,
                 decoder.apply(handler, {decoder.source(1, Type::b32), decoder.source(2, Type::b32),
                                         count, decoder.constant(left ? 1 : 0)}));
}

// `count` takes an unsigned value of the type's width.
template <class Count>
void decode_count(Decoder& decoder, Count count) {
  const Type type = take_bits(decoder, 4);
  const Handler handler =
      is_wide(type) ? map_each<uint32_t, uint64_t>(count) : map_each<uint32_t, uint32_t>(count);
  decoder.assign(Type::u32, decoder.apply(handler, {decoder.source(1, type)}));
}

void decode_popc(Decoder& decoder) {
  decode_count(decoder, [](auto a) { return std::popcount(a); });
}

void decode_leading_zeros(Decoder& decoder) {
  decode_count(decoder, [](auto a) { return std::countl_zero(a); });
}

void decode_bfind(Decoder& decoder) {
  const Type type = take_bits(decoder, 4);
  const Handler handler = for_integer(type, []<class T>(T) {
    return map_each<uint32_t, T, uint32_t>([](T a, uint32_t as_shift) -> uint32_t {
      const bool negative = std::is_signed_v<T> && BitsOf<T>(a) >> (width_of<T> - 1) != 0;
      const uint32_t zeros = std::countl_zero(BitsOf<T>(negative ? ~a : a));
      if (zeros == width_of<T>) return UINT32_MAX;
      return as_shift != 0 ? zeros : width_of<T> - 1 - zeros;
    });
  });
  const Slot as_shift = decoder.constant(decoder.take("shiftamt") ? 1 : 0);
  decoder.assign(Type::u32, decoder.apply(handler, {decoder.source(1, type), as_shift}));
}

// The set bit that is number |offset| from `base` on, upwards or downwards by the offset's sign.
uint32_t find_set_bit(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : UINT32_MAX;
  const int32_t step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0) offset -= step;
    if (offset == 0) return position;
  }
  return UINT32_MAX;
}

void decode_fns(Decoder& decoder) {
  decoder.take_one({"b32"});
  const Handler handler = map_each<uint32_t, uint32_t, uint32_t, int32_t>(
      [](auto... sources) { return find_set_bit(sources...); });
  const auto source = [&](size_t position) { return decoder.source(position, Type::b32); };
  decoder.assign(Type::b32, decoder.apply(handler, {source(1), source(2), source(3)}));
}

void decode_reverse(Decoder& decoder) {
  const Type type = take_bits(decoder, 4);
  const auto reverse = []<class T>(T a) {
    T result = 0;
    for (unsigned bit = 0; bit < width_of<T>; ++bit) result = result << 1 | (a >> bit & 1);
    return result;
  };
  const Handler handler =
      is_wide(type) ? map_each<uint64_t, uint64_t>(reverse) : map_each<uint32_t, uint32_t>(reverse);
  decoder.assign(type, decoder.apply(handler, {decoder.source(1, type)}));
}

template <class T>
T low_bits(uint32_t count) {
  return count < width_of<T> ? (T{1} << count) - 1 : ~T{0};
}

template <class T>
BitsOf<T> extract_field(BitsOf<T> a, uint32_t position, uint32_t length) {
  using Word = BitsOf<T>;
  position &= 0xff;
  length &= 0xff;
  if (length == 0) return 0;
  const uint32_t inside = position < width_of<T> ? std::min(length, width_of<T> - position) : 0;
  const Word field = inside != 0 ? a >> position & low_bits<Word>(inside) : 0;
  const Word top = a >> std::min(position + length - 1, width_of<T> - 1) & 1;
  return std::is_signed_v<T> && top != 0 ? field | ~low_bits<Word>(inside) : field;
}

void decode_extract(Decoder& decoder) {
  const Type type = take_bits(decoder, 4);
  const Handler handler = for_integer(type, []<class T>(T) {
    return map_each<BitsOf<T>, BitsOf<T>, uint32_t, uint32_t>(
        [](auto... sources) { return extract_field<T>(sources...); });
  });
  decoder.assign(type,
                 decoder.apply(handler, {decoder.source(1, type), decoder.source(2, Type::u32),
                                         decoder.source(3, Type::u32)}));
}

void decode_szext(Decoder& decoder) {
  const Type type = decoder.take_one({"u32", "s32"}) == 0 ? Type::u32 : Type::s32;
  const auto extend = []<class T>(T a, uint32_t length, uint32_t kept) {
    return extract_field<T>(a, 0, std::min(length & kept, 32U));
  };
  const Handler handler = is_signed(type)
                              ? map_each<uint32_t, int32_t, uint32_t, uint32_t>(extend)
                              : map_each<uint32_t, uint32_t, uint32_t, uint32_t>(extend);
  decoder.assign(type,
                 decoder.apply(handler, {decoder.source(1, type), decoder.source(2, Type::u32),
                                         take_count_mask(decoder)}));
}

void decode_insert(Decoder& decoder) {
  const Type type = take_bits(decoder, 4);
  const auto insert = []<class T>(T field, T into, uint32_t position, uint32_t length) {
    position &= 0xff;
    if (position >= width_of<T>) return into;
    const T mask = low_bits<T>(length & 0xff) << position;
    return (into & ~mask) | (field << position & mask);
  };
  const Handler handler = is_wide(type)
                              ? map_each<uint64_t, uint64_t, uint64_t, uint32_t, uint32_t>(insert)
                              : map_each<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(insert);
  decoder.assign(
      type, decoder.apply(handler, {decoder.source(1, type), decoder.source(2, type),
                                    decoder.source(3, Type::u32), decoder.source(4, Type::u32)}));
}

void decode_mask(Decoder& decoder) {
  decoder.take_one({"b32"});
  const Handler handler = map_each<uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t position, uint32_t length, uint32_t kept) {
        return low_bits<uint32_t>(length & kept) << position % 32 &
               ~low_bits<uint32_t>(position & kept);
      });
  const Slot kept = take_count_mask(decoder);
  decoder.assign(Type::b32, decoder.apply(handler, {decoder.source(1, Type::b32),
                                                    decoder.source(2, Type::b32), kept}));
}

void decode_permute(Decoder& decoder) {
  decoder.take_one({"b32"});
  const Handler handler = map_alike<uint32_t, 3>([](uint32_t a, uint32_t b, uint32_t selectors) {
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; ++i) {
      const uint32_t selector = selectors >> (4 * i);
      const uint32_t byte = ((selector & 4) != 0 ? b : a) >> (8 * (selector & 3)) & 0xff;
      result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
    }
    return result;
  });
  const auto source = [&](size_t position) { return decoder.source(position, Type::b32); };
  Slot selectors = source(3);
  if (const auto mode = decoder.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})) {
    // A mode has four sets of selectors, from the right, and c's lowest two bits choose one.
    constexpr uint64_t sets[] = {0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                 0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
    const Handler choose = map_each<uint32_t, uint64_t, uint32_t>(
        [](uint64_t four, uint32_t c) { return uint32_t(four >> (16 * (c & 3))); });
    selectors = decoder.apply(choose, {decoder.constant(sets[*mode], Type::b64), selectors});
  }
  decoder.assign(Type::b32, decoder.apply(handler, {source(1), source(2), selectors}));
}

}  // namespace

const Rules bit_rules = {{"and", decode_logic<Logic::bit_and>},
                         {"or", decode_logic<Logic::bit_or>},
                         {"xor", decode_logic<Logic::bit_xor>},
                         {"not", decode_not},
                         {"cnot", decode_logical_not},
                         {"lop3", decode_lop3},
                         {"shl", decode_shift},
                         {"shr", decode_shift},
                         {"shf", decode_funnel_shift},
                         {"popc", decode_popc},
                         {"clz", decode_leading_zeros},
                         {"bfind", decode_bfind},
                         {"fns", decode_fns},
                         {"brev", decode_reverse},
                         {"bfe", decode_extract},
                         {"szext", decode_szext},
                         {"bfi", decode_insert},
                         {"bmsk", decode_mask},
                         {"prmt", decode_permute}};

}  // namespace opsweep::sim
