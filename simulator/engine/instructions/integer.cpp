// Integer arithmetic. 16-bit values are computed in 32 bits.
#include <algorithm>
#include <bit>
#include <functional>

#include "simulator/engine/decode/lanes.hpp"
#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

Type take_integer(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.require(is_integer(type) && size_of(type) >= 2);
  return type;
}

Handler subtract_handler(Type type) { return by_width<2>(type, std::minus{}); }

// Subtraction adds the complement and 1, so its carry flag is set if there was no borrow. nvcc
// relies on that when it reads the flag of a `subc` with `addc`, as in 128-bit division.
Slot add_with_carry(Decoder& decoder, Type type, Slot a, Slot b, bool subtract, bool carries_in) {
  decoder.require(size_of(type) >= 4);
  const Slot flag = decoder.linker().carry();
  if (subtract)
    b = decoder.apply(subtract_handler(type), {decoder.constant(~uint64_t{0}, type), b});
  Slot carry = decoder.constant(subtract ? 1 : 0, type);
  if (carries_in) carry = is_wide(type) ? decoder.widen(flag, false) : flag;
  const Handler step = add_handler(type);
  const Slot result = decoder.apply(step, {decoder.apply(step, {a, b}), carry});
  if (decoder.take("cc")) {
    const auto carries = [](auto x, auto y, auto in) { return (x + y < x) | (x + y + in < in); };
    const Slot out = decoder.apply(by_width<3>(type, carries), {a, b, carry});
    decoder.copy(flag, is_wide(type) ? decoder.apply(extract_handler(), {out}) : out, Type::u32);
  }
  return result;
}

Slot add_saturating(Decoder& decoder, Slot a, Slot b, bool subtract) {
  const Handler clamp = map_each<int32_t, int64_t>(
      [](int64_t sum) { return std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX); });
  const Handler step = subtract ? subtract_handler(Type::s64) : add_handler(Type::s64);
  return decoder.apply(clamp,
                       {decoder.apply(step, {decoder.widen(a, true), decoder.widen(b, true)})});
}

// The addition in add, sub, mad and their forms with a carry.
Slot sum(Decoder& decoder, Type type, Slot a, Slot b) {
  const bool subtract = decoder.mnemonic().starts_with("sub");
  const bool carries_in = decoder.mnemonic().ends_with('c');
  if (carries_in || decoder.mentions(".cc")) {
    return add_with_carry(decoder, type, a, b, subtract, carries_in);
  }
  if (type == Type::s32 && decoder.take("sat")) return add_saturating(decoder, a, b, subtract);
  return decoder.apply(subtract ? subtract_handler(type) : add_handler(type), {a, b});
}

// .u16x2 or .s16x2, as the type of each half.
std::optional<Type> take_integer_pair(Decoder& decoder) {
  const auto choice = decoder.take_any({"u16x2", "s16x2"});
  return choice ? std::optional(*choice == 0 ? Type::u16 : Type::s16) : std::nullopt;
}

// `combine` takes one half of each source, extended to 32 bits.
template <class Combine>
void assign_by_halves(Decoder& decoder, Type half, Combine combine) {
  const auto part = [&](size_t position, bool upper) {
    const Slot pair = decoder.source(position, Type::b32);
    return decoder.extend(upper ? decoder.apply(upper_half_handler(), {pair}) : pair, half);
  };
  const auto result = [&](bool upper) {
    const Slot a = part(1, upper);
    return combine(a, part(2, upper));
  };
  decoder.assign(Type::b32, decoder.apply(pack_halves_handler(), {result(false), result(true)}));
}

void decode_add(Decoder& decoder) {
  if (const auto half = take_integer_pair(decoder)) {
    decoder.require(decoder.mnemonic() == "add");
    return assign_by_halves(decoder, *half, [&](Slot a, Slot b) {
      return decoder.apply(add_handler(Type::b32), {a, b});
    });
  }
  const Type type = take_integer(decoder);
  const Slot a = decoder.source(1, type);
  decoder.assign(type, sum(decoder, type, a, decoder.source(2, type)));
}

Handler wide_product_handler(Type type) {
  if (is_signed(type))
    return map<int64_t, int32_t, int32_t>([](int64_t a, int64_t b) { return a * b; });
  return map<uint64_t, uint32_t, uint32_t>([](uint64_t a, uint64_t b) { return a * b; });
}

Slot high_product(Decoder& decoder, Type type, Slot a, Slot b) {
  if (!is_wide(type)) {
    const Slot product = decoder.apply(wide_product_handler(type), {a, b});
    return decoder.apply(extract_handler(), {product}, 8 * size_of(type));
  }
  const auto high = [](__int128_t x, __int128_t y) {
    return (__uint128_t(x) * __uint128_t(y)) >> 64;
  };
  return decoder.apply(is_signed(type) ? map_each<uint64_t, int64_t, int64_t>(high)
                                       : map_each<uint64_t, uint64_t, uint64_t>(high),
                       {a, b});
}

void decode_multiply(Decoder& decoder) {
  enum Part : uint8_t { low, high, wide };
  const size_t part = decoder.take_one({"lo", "hi", "wide"});
  Type type = take_integer(decoder);
  const Slot a = part == low ? decoder.source(1, type) : decoder.extended_source(1, type);
  const Slot b = part == low ? decoder.source(2, type) : decoder.extended_source(2, type);
  Slot product = 0;
  if (part == high) {
    product = high_product(decoder, type, a, b);
  } else if (part == wide && size_of(type) == 4) {
    product = decoder.apply(wide_product_handler(type), {a, b});
  } else {
    product = decoder.apply(by_width<2>(type, std::multiplies{}), {a, b});
  }
  if (part == wide) {
    decoder.require(!is_wide(type));
    type = static_cast<Type>(size_t(type) + 1);
  }
  if (decoder.mnemonic() != "mul") product = sum(decoder, type, product, decoder.source(3, type));
  decoder.assign(type, product);
}

void decode_multiply24(Decoder& decoder) {
  const uint64_t shift = 16 * decoder.take_one({"lo", "hi"});
  const Type type = take_integer(decoder);
  decoder.require(size_of(type) == 4);
  const auto multiply = [](auto a, auto b) {
    return int64_t{(a << 8) >> 8} * int64_t{(b << 8) >> 8};
  };
  const Slot wide = decoder.apply(is_signed(type) ? map_each<int64_t, int32_t, int32_t>(multiply)
                                                  : map_each<int64_t, uint32_t, uint32_t>(multiply),
                                  {decoder.source(1, type), decoder.source(2, type)});
  Slot product = decoder.apply(extract_handler(), {wide}, shift);
  if (decoder.mnemonic() == "mad24") product = sum(decoder, type, product, decoder.source(3, type));
  decoder.assign(type, product);
}

// PTX leaves division by zero unspecified, but it does not trap.
template <bool remainder, class T>
T divide(T a, T b) {
  if (b == 0) return remainder ? a : T(-1);
  if (std::is_signed_v<T> && b == T(-1)) return remainder ? 0 : T(0 - BitsOf<T>(a));
  return remainder ? a % b : a / b;
}

// Index arithmetic divides small numbers that are not negative. Doubles do that exactly, and
// unlike integers they have a vector division.
template <bool remainder, class T>
Handler division() {
  return vectorised([](Warp& warp, const Instruction& instruction, LaneMask lanes) {
    using Word = BitsOf<T>;
    const auto* a = warp.row<Word>(instruction.slots[1]);
    const auto* b = warp.row<Word>(instruction.slots[2]);
    Word seen = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const Word active = (lane_bits<Word>[lane] & lanes) != 0 ? ~Word{0} : 0;
      seen |= (a[lane] | b[lane] | (b[lane] - 1)) & active;
    }
    if (seen >> (sizeof(T) == 8 ? 52 : 31) != 0) {
      auto* to = warp.row<T>(instruction.slots[0]);
      for_each_lane(lanes,
                    [&](unsigned lane) { to[lane] = divide<remainder>(T(a[lane]), T(b[lane])); });
      return;
    }
    constexpr double shift = 0x1p52;
    constexpr auto shift_bits = std::bit_cast<uint64_t>(shift);
    fill_row<Word>(warp, instruction.slots[0], lanes, [=](unsigned lane) {
      const double x = std::bit_cast<double>(a[lane] | shift_bits) - shift;
      const double y = std::bit_cast<double>(b[lane] | shift_bits) - shift;
      const double quotient = __builtin_floor(x / y);
      return std::bit_cast<uint64_t>((remainder ? x - quotient * y : quotient) + shift) ^
             shift_bits;
    });
  });
}

template <bool remainder>
void decode_divide(Decoder& decoder) {
  const Type type = take_integer(decoder);
  const Handler handler = for_integer(type, []<class T>(T) { return division<remainder, T>(); });
  decoder.assign(type, decoder.apply(handler, {decoder.extended_source(1, type),
                                               decoder.extended_source(2, type)}));
}

template <bool is_max>
Handler min_max_handler(Type type) {
  return for_integer(type, []<class T>(T) {
    return map_alike<T, 2>([](T a, T b) { return (a < b) == is_max ? b : a; });
  });
}

template <bool is_max>
void decode_integer_min_max(Decoder& decoder) {
  const auto half = take_integer_pair(decoder);
  const Type type = half ? *half : take_integer(decoder);
  const bool relu = type == (half ? Type::s16 : Type::s32) && decoder.take("relu");
  const auto choose = [&](Slot a, Slot b) {
    const Slot chosen = decoder.apply(min_max_handler<is_max>(type), {a, b});
    return relu ? decoder.apply(min_max_handler<true>(type), {chosen, decoder.constant(0)})
                : chosen;
  };
  if (half) return assign_by_halves(decoder, type, choose);
  const Slot a = decoder.extended_source(1, type);
  decoder.assign(type, choose(a, decoder.extended_source(2, type)));
}

void decode_integer_sign_change(Decoder& decoder) {
  const Type type = take_integer(decoder);
  decoder.require(is_signed(type));
  const auto magnitude = [](auto a) { return std::make_signed_t<decltype(a)>(a) < 0 ? 0 - a : a; };
  const Slot a = decoder.extended_source(1, type);
  decoder.assign(type, decoder.mnemonic() == "abs"
                           ? decoder.apply(by_width<1>(type, magnitude), {a})
                           : decoder.apply(subtract_handler(type), {decoder.constant(0, type), a}));
}

void decode_sad(Decoder& decoder) {
  const Type type = take_integer(decoder);
  const Handler handler = for_integer(type, []<class T>(T) {
    using Word = BitsOf<T>;
    return map_each<Word, T, T, Word>(
        [](T a, T b, Word c) { return c + Word(std::max(a, b)) - Word(std::min(a, b)); });
  });
  decoder.assign(
      type, decoder.apply(handler, {decoder.extended_source(1, type),
                                    decoder.extended_source(2, type), decoder.source(3, type)}));
}

// dp4a pairs four bytes with four bytes. dp2a pairs two halves with the low or the high two bytes.
template <unsigned terms>
void decode_dot_product(Decoder& decoder) {
  const bool is_high = terms == 2 && decoder.take_one({"lo", "hi"}) == 1;
  const Type a_type = take_integer(decoder);
  const Type b_type = take_integer(decoder);
  decoder.require(size_of(a_type) == 4 && size_of(b_type) == 4);
  const Handler handler = map<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t a, uint32_t b, uint32_t sum, uint32_t a_sign, uint32_t b_sign) {
        constexpr unsigned a_bits = 32 / terms;
        for (unsigned i = 0; i < terms; ++i) {
          const uint32_t x = a >> (i * a_bits) & ((1U << a_bits) - 1);
          const uint32_t y = b >> (i * 8) & 0xff;
          sum += ((x ^ a_sign) - a_sign) * ((y ^ b_sign) - b_sign);
        }
        return sum;
      });
  Slot b = decoder.source(2, b_type);
  if (is_high) b = decoder.apply(upper_half_handler(), {b});
  decoder.assign(
      Type::b32,
      decoder.apply(handler, {decoder.source(1, a_type), b, decoder.source(3, Type::b32),
                              decoder.constant(is_signed(a_type) ? 1U << (32 / terms - 1) : 0),
                              decoder.constant(is_signed(b_type) ? 0x80 : 0)}));
}

}  // namespace

const Rules integer_rules = {{"add", decode_add},
                             {"addc", decode_add},
                             {"sub", decode_add},
                             {"subc", decode_add},
                             {"mul", decode_multiply},
                             {"mad", decode_multiply},
                             {"madc", decode_multiply},
                             {"mul24", decode_multiply24},
                             {"mad24", decode_multiply24},
                             {"div", decode_divide<false>},
                             {"rem", decode_divide<true>},
                             {"min", decode_integer_min_max<false>},
                             {"max", decode_integer_min_max<true>},
                             {"abs", decode_integer_sign_change},
                             {"neg", decode_integer_sign_change},
                             {"sad", decode_sad},
                             {"dp4a", decode_dot_product<4>},
                             {"dp2a", decode_dot_product<2>}};

}  // namespace opsweep::sim
