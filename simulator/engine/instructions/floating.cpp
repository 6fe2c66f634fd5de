// Float arithmetic in f16, bf16, their pairs, f32 and f64.
#include <cmath>
#include <functional>
#include <vector>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/float_steps.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

using Slots = std::vector<Slot>;

struct FloatForm {
  Type type;
  ResultModifiers modifiers;
  Rounding rounding = Rounding::nearest;
};

FloatForm take_form(Decoder& decoder) {
  return {decoder.take_type(), {.flushes = decoder.take("ftz")}};
}

// With the modifiers of add, mul and fma. The 16-bit types round to nearest only.
FloatForm take_rounded_form(Decoder& decoder, bool needs_rounding) {
  FloatForm form = take_form(decoder);
  const auto rounding = take_rounding(decoder);
  form.rounding = rounding.value_or(Rounding::nearest);
  form.modifiers.saturates = decoder.take("sat");
  decoder.require((rounding || !needs_rounding) &&
                  (!is_half(form.type) || form.rounding == Rounding::nearest));
  return form;
}

Slots take_sources(Decoder& decoder, Type type, size_t count) {
  Slots sources;
  for (size_t i = 1; i <= count; ++i) sources.push_back(decoder.source(i, type));
  return sources;
}

// 16-bit types are computed in f32. It has more than twice their digits, so the double rounding of
// a sum or a product gives the correctly rounded result.
Slot compute(Decoder& decoder, FloatForm form, Handler handler, Slots sources) {
  if (is_packed(form.type)) {
    form.type = element_of(form.type);
    const Slot low = compute(decoder, form, handler, sources);
    for (Slot& source : sources) source = decoder.apply(upper_half_handler(), {source});
    return decoder.apply(pack_halves_handler(), {low, compute(decoder, form, handler, sources)});
  }
  for (Slot& source : sources)
    source = to_compute_type(decoder, source, form.type, form.modifiers.flushes);
  return from_compute_type(decoder, apply_rounded(decoder, handler, form.rounding, sources),
                           form.type, form.modifiers);
}

void finish(Decoder& decoder, const FloatForm& form, Handler handler, size_t arity) {
  decoder.assign(form.type,
                 compute(decoder, form, handler, take_sources(decoder, form.type, arity)));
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

void decode_sum(Decoder& decoder) {
  const FloatForm form = take_rounded_form(decoder, false);
  const bool subtract = decoder.mnemonic() == "sub";
  const FunctionState& state = decoder.state();
  const auto fusion = state.fusion.sums.find(decoder.number());
  if (fusion == state.fusion.sums.end() || !state.factors.contains(fusion->second.product)) {
    return finish(decoder, form,
                  subtract ? by_precision<2>(form.type, std::minus{})
                           : by_precision<2>(form.type, std::plus{}),
                  2);
  }
  const auto [product, position] = fusion->second;
  const Slots terms = take_sources(decoder, form.type, 2);
  Slots sources{state.factors.at(product)[0], state.factors.at(product)[1], terms[2 - position]};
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
  Slots factors = take_sources(decoder, form.type, 2);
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
  finish(decoder, form, fma_handler(form.type), 3);
}

void decode_sign_change(Decoder& decoder) {
  const FloatForm form = take_form(decoder);
  Slot value = decoder.source(1, form.type);
  if (form.modifiers.flushes) value = compute(decoder, form, move_handler(Type::f32), {value});
  const Slot magnitude_bits = decoder.constant(~sign_bits(form.type), form.type);
  decoder.assign(form.type, decoder.mnemonic() == "neg"
                                ? negate(decoder, value, form.type)
                                : decoder.apply(logic_handler(Logic::bit_and, form.type),
                                                {value, magnitude_bits}));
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

template <bool is_max>
void decode_min_max(Decoder& decoder) {
  const FloatForm form = take_form(decoder);
  finish(decoder, form,
         decoder.take("NaN") ? by_precision<2>(form.type, MinMax<is_max, true>{})
                             : by_precision<2>(form.type, MinMax<is_max, false>{}),
         2);
}

void note_approximate(Decoder& decoder) {
  decoder.emit_diagnostic(FindingKind::approximate, decoder.statement().opcode);
}

// For div, rcp and sqrt, which need either a rounding mode or .approx.
FloatForm take_quotient_form(Decoder& decoder, bool approximate) {
  FloatForm form = take_form(decoder);
  decoder.require(!is_half(form.type));
  if (approximate) {
    note_approximate(decoder);
  } else {
    form.rounding = take_required_rounding(decoder);
  }
  return form;
}

void decode_divide(Decoder& decoder) {
  const bool short_range = decoder.take("approx");
  const FloatForm form = take_quotient_form(decoder, short_range || decoder.take("full"));
  if (!short_range) return finish(decoder, form, by_precision<2>(form.type, std::divides{}), 2);
  decoder.require(form.type == Type::f32);
  // div.approx multiplies by the reciprocal, which is flushed to zero if |b| > 2^126.
  const auto divide = [](float a, float b) {
    return canonical(std::fabs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b);
  };
  finish(decoder, form, map_alike<float, 2>(divide), 2);
}

// rcp and rsqrt as .approx.ftz.f64 read and write only the upper 32 bits.
template <class Function>
void finish_coarse(Decoder& decoder, Function /*function*/) {
  const auto coarse = [](uint64_t bits) {
    constexpr uint64_t upper = 0xffffffff00000000;
    const auto flush_bits = [](uint64_t a) { return (a << 1 >> 53) == 0 ? a >> 63 << 63 : a; };
    const double result = Function{}(std::bit_cast<double>(flush_bits(bits & upper)));
    return std::isnan(result) ? upper << 1 >> 1
                              : flush_bits((bits_of(result) + 0x80000000) & upper);
  };
  decoder.assign(Type::f64,
                 decoder.apply(map<uint64_t, uint64_t>(coarse), {decoder.source(1, Type::f64)}));
}

void decode_reciprocal(Decoder& decoder) {
  const bool approximate = decoder.take("approx");
  const FloatForm form = take_quotient_form(decoder, approximate);
  const auto reciprocal = [](auto a) { return 1 / a; };
  if (approximate && form.type == Type::f64 && form.modifiers.flushes)
    return finish_coarse(decoder, reciprocal);
  finish(decoder, form, by_precision<1>(form.type, reciprocal), 1);
}

void decode_sqrt(Decoder& decoder) {
  const FloatForm form = take_quotient_form(decoder, decoder.take("approx"));
  finish(decoder, form, by_precision<1>(form.type, [](auto a) { return std::sqrt(a); }), 1);
}

void decode_rsqrt(Decoder& decoder) {
  decoder.take_one({"approx"});
  const FloatForm form = take_quotient_form(decoder, true);
  if (form.type == Type::f32) {
    return finish(decoder, form,
                  map<float, float>([](double a) { return canonical(float(1 / std::sqrt(a))); }),
                  1);
  }
  if (form.modifiers.flushes)
    return finish_coarse(decoder, [](double a) { return 1 / std::sqrt(a); });
  finish(decoder, form, map_each<double, double>([](long double a) { return 1 / std::sqrt(a); }),
         1);
}

template <double (*function)(double)>
void decode_transcendental(Decoder& decoder) {
  decoder.take_one({"approx"});
  const FloatForm form = take_form(decoder);
  decoder.require(form.type != Type::f64);
  note_approximate(decoder);
  if (!is_half(form.type)) {
    return finish(decoder, form,
                  map_each<float, float>([](double a) { return canonical(float(function(a))); }),
                  1);
  }
  finish(decoder, form, map_each<float, float>([](double a) { return round_to_odd(function(a)); }),
         1);
}

}  // namespace

const Rules float_rules = {{"add", decode_sum},
                           {"sub", decode_sum},
                           {"mul", decode_product},
                           {"fma", decode_fma},
                           {"mad", decode_fma},
                           {"abs", decode_sign_change},
                           {"neg", decode_sign_change},
                           {"copysign", decode_copysign},
                           {"min", decode_min_max<false>},
                           {"max", decode_min_max<true>},
                           {"div", decode_divide},
                           {"rcp", decode_reciprocal},
                           {"sqrt", decode_sqrt},
                           {"rsqrt", decode_rsqrt},
                           {"ex2", decode_transcendental<::exp2>},
                           {"lg2", decode_transcendental<::log2>},
                           {"sin", decode_transcendental<::sin>},
                           {"cos", decode_transcendental<::cos>},
                           {"tanh", decode_transcendental<::tanh>}};

}  // namespace opsweep::sim
