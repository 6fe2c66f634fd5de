// Comparison and selection.
#include <cmath>
#include <functional>

#include "simulator/engine/decode/primitives.hpp"
#include "simulator/engine/instructions/float_steps.hpp"
#include "simulator/engine/instructions/instructions.hpp"

namespace opsweep::sim {
namespace {

// Every comparison is one of a few tests, with its operands swapped or its result negated.
struct Comparison {
  Handler test;
  bool swapped;
  bool negated;
};

template <class Test>
Handler float_test(Type type, Test test) {
  return type == Type::f64 ? map<bool, double, double>(test) : map<bool, float, float>(test);
}

Comparison take_float_comparison(Decoder& decoder, Type type) {
  const Handler equal = float_test(type, std::equal_to{});
  const Handler below = float_test(type, std::less{});
  const Handler at_most = float_test(type, std::less_equal{});
  const Handler apart = float_test(type, [](auto a, auto b) { return std::islessgreater(a, b); });
  const Handler unordered = float_test(type, [](auto a, auto b) { return std::isunordered(a, b); });
  const std::array<Comparison, 7> tests{{{equal, false, false},
                                         {apart, false, false},
                                         {below, false, false},
                                         {at_most, false, false},
                                         {below, true, false},
                                         {at_most, true, false},
                                         {unordered, false, false}}};
  if (const auto choice = decoder.take_any({"eq", "ne", "lt", "le", "gt", "ge", "nan"}))
    return tests[*choice];
  Comparison opposite = tests[decoder.take_one({"neu", "equ", "geu", "gtu", "leu", "ltu", "num"})];
  opposite.negated = true;
  return opposite;
}

Comparison take_integer_comparison(Decoder& decoder, Type type) {
  decoder.require(size_of(type) >= 2);
  if (const auto choice = decoder.take_any({"eq", "ne"}))
    return {equal_handler(type), false, *choice == 1};
  decoder.require(is_integer(type));
  const auto as_unsigned =
      is_signed(type) ? std::nullopt : decoder.take_any({"lo", "hi", "hs", "ls"});
  const size_t choice = as_unsigned ? *as_unsigned : decoder.take_one({"lt", "gt", "ge", "le"});
  const Handler below = for_integer(type, []<class T>(T) { return map<bool, T, T>(std::less{}); });
  return {below, choice % 2 == 1, choice >= 2};
}

// The predicates that set and setp compute: one for each half of a packed type, or else the result
// and, if `with_complement`, its complement.
std::vector<Slot> compare(Decoder& decoder, Type type, bool with_complement) {
  const bool flushes = is_float(type) && decoder.take("ftz");
  const Comparison comparison = is_float(type) ? take_float_comparison(decoder, type)
                                               : take_integer_comparison(decoder, type);
  const auto source = [&](size_t position, bool upper) {
    if (!is_float(type)) return decoder.extended_source(position, type);
    Slot value = decoder.source(position, type);
    if (upper) value = decoder.apply(upper_half_handler(), {value});
    return to_compute_type(decoder, value, element_of(type), flushes);
  };
  const auto test = [&](bool upper, bool negated) {
    return decoder.apply(
        comparison.test,
        {source(comparison.swapped ? 2 : 1, upper), source(comparison.swapped ? 1 : 2, upper)},
        negated ? all_lanes : 0);
  };
  std::vector<Slot> results{test(false, comparison.negated)};
  if (is_packed(type)) {
    results.push_back(test(true, comparison.negated));
  } else if (with_complement) {
    results.push_back(test(false, !comparison.negated));
  }
  if (const auto logic = decoder.take_any({"and", "or", "xor"})) {
    const Slot other = decoder.source(3, Type::pred);
    for (Slot& result : results)
      result = decoder.apply(logic_handler(Logic(*logic), Type::pred), {result, other});
  }
  return results;
}

void decode_set_predicate(Decoder& decoder) {
  const Operand& destination = decoder.operand(0);
  const bool is_pair = destination.form == Operand::Form::pair;
  const std::vector<Slot> results = compare(decoder, decoder.take_type(), is_pair);
  decoder.require(results.size() == (is_pair ? 2 : 1));
  for (size_t i = 0; i < results.size(); ++i) {
    decoder.assign(is_pair ? destination.parts[i] : destination, Type::pred, results[i]);
  }
}

void decode_set(Decoder& decoder) {
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  decoder.require(size_of(to) == 4 || (size_of(to) == 2 && !is_packed(from)));
  decoder.require(is_packed(from) ? to != Type::f32 : !is_packed(to));
  const Type element = element_of(to);
  const uint32_t truth = element == Type::f32    ? bits_of(1.0F)
                         : element == Type::f16  ? F16::narrow(1)
                         : element == Type::bf16 ? Bf16::narrow(1)
                                                 : UINT32_MAX;
  std::vector<Slot> values = compare(decoder, from, false);
  for (Slot& value : values) {
    value =
        decoder.apply(select_handler(to), {decoder.constant(truth), decoder.constant(0), value});
  }
  decoder.assign(to, is_packed(from) ? decoder.apply(pack_halves_handler(), values) : values[0]);
}

void decode_select(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.require(type != Type::pred);
  decoder.assign(
      type, decoder.apply(select_handler(type), {decoder.source(1, type), decoder.source(2, type),
                                                 decoder.source(3, Type::pred)}));
}

void decode_select_by_sign(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Type tested = decoder.take_type();
  decoder.require(size_of(type) >= 2 && (tested == Type::s32 || tested == Type::f32));
  Slot value = decoder.source(3, tested);
  if (tested == Type::f32 && decoder.take("ftz")) value = flush(decoder, value, tested);
  const auto not_negative = [](auto a) { return a >= 0; };
  const Slot first = decoder.apply(
      tested == Type::f32 ? map<bool, float>(not_negative) : map<bool, int32_t>(not_negative),
      {value});
  decoder.assign(type, decoder.apply(select_handler(type),
                                     {decoder.source(1, type), decoder.source(2, type), first}));
}

void decode_testp(Decoder& decoder) {
  enum Class : uint8_t { normal = 1, subnormal = 2, infinite = 4, nan = 8 };
  static constexpr std::array<uint32_t, 6> classes{
      normal | subnormal, infinite, normal | subnormal | infinite, nan, normal, subnormal};
  const uint32_t wanted = classes[decoder.take_one(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"})];
  const Type type = decoder.take_type();
  decoder.require(is_float(type) && !is_half(type));
  // PTX counts zeros as normal.
  const auto is_in = [](auto a, uint32_t set) -> uint32_t {
    const Class found = std::isnan(a)                ? nan
                        : std::isinf(a)              ? infinite
                        : a == 0 || std::isnormal(a) ? normal
                                                     : subnormal;
    return found & set;
  };
  const Slot found = decoder.apply(type == Type::f64 ? map_each<uint32_t, double, uint32_t>(is_in)
                                                     : map_each<uint32_t, float, uint32_t>(is_in),
                                   {decoder.source(1, type), decoder.constant(wanted)});
  decoder.assign(Type::pred,
                 decoder.apply(equal_handler(Type::b32), {found, decoder.constant(0)}, all_lanes));
}

}  // namespace

const Rules comparison_rules = {{"setp", decode_set_predicate},
                                {"set", decode_set},
                                {"selp", decode_select},
                                {"slct", decode_select_by_sign},
                                {"testp", decode_testp}};

}  // namespace opsweep::sim
