// Float arithmetic in f16, bf16, their pairs, f32 and f64.
#include <cmath>
#include <functional>
#include <vector>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/float_steps.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

// With the modifiers of add, mul and fma. The 16-bit types round to nearest only.
FloatForm take_rounded_form(Decoder& decoder, bool needs_rounding) {
  FloatForm form = take_float_form(decoder);
  const auto rounding = take_rounding(decoder);
  form.rounding = rounding.value_or(Rounding::nearest);
  form.modifiers.saturates = decoder.take("sat");
  decoder.require((rounding || !needs_rounding) &&
                  (!is_half(form.type) || form.rounding == Rounding::nearest));
  return form;
}

Handler fma_handler(Type type) {
  if (is_half(type))
    return map_alike<float, 3>([](auto... sources) { return fma_to_odd(sources...); });
  return by_precision<3>(type, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

uint64_t sign_bits(Type type) {
  return is_packed(type) ? 0x80008000 : uint64_t{1} << (8 * size_of(type) - 1);
}

Slot negate(Decoder& decoder, Slot value, Type type) {
  return decoder.apply(logic_handler(Logic::bit_xor, type),
                       {value, decoder.constant(sign_bits(type), type)});
}

Slot absolute(Decoder& decoder, Slot value, Type type) {
  return decoder.apply(logic_handler(Logic::bit_and, type),
                       {value, decoder.constant(~sign_bits(type), type)});
}

void decode_sum(Decoder& decoder) {
  const FloatForm form = take_rounded_form(decoder, false);
  const bool subtract = decoder.mnemonic() == "sub";
  const FunctionState& state = decoder.state();
  const auto fusion = state.fusion.sums.find(decoder.number());
  if (fusion == state.fusion.sums.end() || !state.factors.contains(fusion->second.product)) {
    return assign_computed(decoder, form,
                           subtract ? by_precision<2>(form.type, std::minus{})
                                    : by_precision<2>(form.type, std::plus{}),
                           2);
  }
  const auto [product, position] = fusion->second;
  const std::vector<Slot> terms = take_sources(decoder, form.type, 2);
  std::vector<Slot> sources{state.factors.at(product)[0], state.factors.at(product)[1],
                            terms[2 - position]};
  if (subtract) {
    Slot& negated = sources[position == 1 ? 2 : 0];
    negated = negate(decoder, negated, form.type);
  }
  decoder.emit_diagnostic(FindingKind::fused,
                          "a multiply and an add ran as one fused multiply-add");
  decoder.assign(form.type, compute(decoder, form, fma_handler(form.type), sources));
}

void decode_product(Decoder& decoder) {
  const FloatForm form = take_rounded_form(decoder, false);
  std::vector<Slot> factors = take_sources(decoder, form.type, 2);
  FunctionState& state = decoder.state();
  if (const auto fused = state.fusion.products.find(decoder.number());
      fused != state.fusion.products.end()) {
    for (size_t i = 0; i < 2 && fused->second; ++i) {
      const Slot kept = decoder.linker().allocate(form.type);
      decoder.copy(kept, std::exchange(factors[i], kept), form.type);
    }
    state.factors[decoder.number()] = {factors[0], factors[1]};
  }
  decoder.assign(form.type,
                 compute(decoder, form, by_precision<2>(form.type, std::multiplies{}), factors));
}

void decode_fma(Decoder& decoder) {
  FloatForm form = take_rounded_form(decoder, true);
  form.modifiers.relu = decoder.take("relu");
  assign_computed(decoder, form, fma_handler(form.type), 3);
}

void decode_sign_change(Decoder& decoder) {
  const FloatForm form = take_float_form(decoder);
  Slot value = decoder.source(1, form.type);
  if (form.modifiers.flushes) value = compute(decoder, form, move_handler(Type::f32), {value});
  decoder.assign(form.type,
                 (decoder.mnemonic() == "neg" ? negate : absolute)(decoder, value, form.type));
}

void decode_copysign(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.require(!is_half(type));
  const auto copy_sign = [](auto from, auto to, auto sign) { return (from & sign) | (to & ~sign); };
  decoder.assign(type, decoder.apply(by_width<3>(type, copy_sign),
                                     {decoder.source(1, type), decoder.source(2, type),
                                      decoder.constant(sign_bits(type), type)}));
}

// -0 is below +0, and a NaN loses to a number unless `keeps_nan`.
template <bool is_max, bool keeps_nan>
struct MinMax {
  template <class T>
  T operator()(T a, T b) const {
    const T tie = std::bit_cast<T>(is_max ? bits_of(a) & bits_of(b) : bits_of(a) | bits_of(b));
    const T ordered = a == b ? tie : (a < b) == is_max ? b : a;
    const T with_b = std::isnan(b) ? (keeps_nan ? b : a) : ordered;
    return std::isnan(a) ? (keeps_nan ? a : b) : with_b;
  }
};

// .xorsign.abs compares the magnitudes, and gives the result the sign of the operands' product. A
// NaN keeps its own: it has every other bit set, so adding 1 to it shows in the sign bit.
Slot compute_with_xor_sign(Decoder& decoder, const FloatForm& form, Handler handler) {
  const std::vector<Slot> sources = take_sources(decoder, form.type, 2);
  const Slot magnitude =
      compute(decoder, form, handler,
              {absolute(decoder, sources[0], form.type), absolute(decoder, sources[1], form.type)});
  const Handler with_sign = map<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t result, uint32_t a, uint32_t b, uint32_t signs, uint32_t ones) {
        return result | ((a ^ b) & ~(result + ones) & signs);
      });
  return decoder.apply(with_sign,
                       {magnitude, sources[0], sources[1], decoder.constant(sign_bits(form.type)),
                        decoder.constant(is_packed(form.type) ? 0x10001 : 1)});
}

template <bool is_max>
void decode_min_max(Decoder& decoder) {
  const FloatForm form = take_float_form(decoder);
  const Handler handler = decoder.take("NaN") ? by_precision<2>(form.type, MinMax<is_max, true>{})
                                              : by_precision<2>(form.type, MinMax<is_max, false>{});
  if (!decoder.take("xorsign")) return assign_computed(decoder, form, handler, 2);
  decoder.require(decoder.take("abs") && form.type != Type::f64);
  decoder.assign(form.type, compute_with_xor_sign(decoder, form, handler));
}

// div, rcp and sqrt with a rounding mode.
template <size_t arity, class Function>
void decode_correctly_rounded(Decoder& decoder, Function function) {
  FloatForm form = take_float_form(decoder);
  decoder.require(!is_half(form.type));
  form.rounding = take_required_rounding(decoder);
  assign_computed(decoder, form, by_precision<arity>(form.type, function), arity);
}

void decode_divide(Decoder& decoder) { decode_correctly_rounded<2>(decoder, std::divides{}); }

void decode_reciprocal(Decoder& decoder) {
  decode_correctly_rounded<1>(decoder, [](auto a) { return 1 / a; });
}

void decode_sqrt(Decoder& decoder) {
  decode_correctly_rounded<1>(decoder, [](auto a) { return std::sqrt(a); });
}

}  // namespace

const Rules float_rules = {
    {"add", decode_sum},           {"sub", decode_sum},           {"mul", decode_product},
    {"fma", decode_fma},           {"mad", decode_fma},           {"abs", decode_sign_change},
    {"neg", decode_sign_change},   {"copysign", decode_copysign}, {"min", decode_min_max<false>},
    {"max", decode_min_max<true>}, {"div", decode_divide},        {"rcp", decode_reciprocal},
    {"sqrt", decode_sqrt}};

}  // namespace opsweep::sim
