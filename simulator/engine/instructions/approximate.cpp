// The instructions marked .approx, and div.full. approximations.hpp has their results.
#include "simulator/engine/instructions/approximations.hpp"
#include "simulator/engine/instructions/float_steps.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

FloatForm take_approximate_form(Decoder& decoder) {
  decoder.take_one({"approx", "full"});
  decoder.require(decoder.mnemonic() == "div" || !decoder.mentions(".full"));
  decoder.emit_diagnostic(FindingKind::approximate, decoder.statement().opcode);
  return take_float_form(decoder);
}

// .ftz is part of the handler here, since these instructions are the inner loop of a softmax.
template <auto function, bool flushes = false>
struct Approximation {
  template <class... Sources>
  [[gnu::always_inline]] auto operator()(Sources... sources) const {
    if constexpr (flushes) {
      return flushed(function(flushed(sources)...));
    } else {
      return function(sources...);
    }
  }
};

template <auto function, size_t arity = 1>
void assign_f32(Decoder& decoder, const FloatForm& form) {
  decoder.require(form.type == Type::f32);
  assign_computed(decoder, {Type::f32, {}},
                  form.modifiers.flushes ? map_alike<float, arity>(Approximation<function, true>{})
                                         : map_alike<float, arity>(Approximation<function>{}),
                  arity);
}

template <auto function>
void decode_f32_only(Decoder& decoder) {
  assign_f32<function>(decoder, take_approximate_form(decoder));
}

template <auto of_f32, auto of_f16, auto of_bf16>
void decode_with_halves(Decoder& decoder) {
  const FloatForm form = take_approximate_form(decoder);
  if (!is_half(form.type)) return assign_f32<of_f32>(decoder, form);
  assign_computed(decoder, form,
                  element_of(form.type) == Type::f16 ? map<float, float>(Approximation<of_f16>{})
                                                     : map<float, float>(Approximation<of_bf16>{}),
                  1);
}

void decode_approximate_quotient(Decoder& decoder) {
  const FloatForm form = take_approximate_form(decoder);
  if (decoder.mentions(".full")) return assign_f32<approx::div_full, 2>(decoder, form);
  assign_f32<approx::div, 2>(decoder, form);
}

template <auto function>
void assign_upper_word(Decoder& decoder) {
  const Handler handler = map<uint64_t, uint64_t>(Approximation<approx::in_upper_word<function>>{});
  decoder.assign(Type::f64, decoder.apply(handler, {decoder.source(1, Type::f64)}));
}

double reciprocal_of(double a) { return 1 / a; }
double reciprocal_root_of(double a) { return 1 / std::sqrt(a); }

void decode_approximate_reciprocal(Decoder& decoder) {
  const FloatForm form = take_approximate_form(decoder);
  if (form.type != Type::f64) return assign_f32<approx::rcp>(decoder, form);
  decoder.require(form.modifiers.flushes);
  assign_upper_word<reciprocal_of>(decoder);
}

// Without .ftz, an f64 is computed in software. Two roundings keep it within CUDA's 1 ULP.
void decode_rsqrt(Decoder& decoder) {
  const FloatForm form = take_approximate_form(decoder);
  if (form.type != Type::f64) return assign_f32<approx::rsqrt>(decoder, form);
  if (form.modifiers.flushes) return assign_upper_word<reciprocal_root_of>(decoder);
  assign_computed(decoder, form, map<double, double>(Approximation<reciprocal_root_of>{}), 1);
}

}  // namespace

const Rules approximate_rules = {
    {"ex2", decode_with_halves<approx::ex2, approx::ex2_half<11>, approx::ex2_half<8>>},
    {"tanh", decode_with_halves<approx::tanh, approx::tanh_half<11>, approx::tanh_half<8>>},
    {"lg2", decode_f32_only<approx::lg2>},
    {"sin", decode_f32_only<approx::sin>},
    {"cos", decode_f32_only<approx::cos>},
    {"sqrt", decode_f32_only<approx::sqrt>},
    {"rsqrt", decode_rsqrt},
    {"rcp", decode_approximate_reciprocal},
    {"div", decode_approximate_quotient}};

}  // namespace opsweep::sim
