#include "reference/families/row_values.hpp"

#include <array>

namespace opsweep::reference {
namespace {

Bits signed_power(Draw& draw) {
  const double magnitude = two_to(static_cast<int>(draw.random.between(-1, 1)));
  return drawn_as(draw.format, with_either_sign(draw.random, magnitude));
}

bool is_at_an_end(const Draw& draw) {
  return draw.column() == 0 || draw.column() == draw.context.columns - 1;
}

Bits signed_one(Draw& draw) { return drawn_as(draw.format, with_either_sign(draw.random, 1)); }

Bits tied_or_infinite(Draw& draw) {
  if (!draw.random.one_in(3)) return wide_value(draw);
  return drawn_as(draw.format, draw.random.one_in(8) ? infinity : -infinity);
}

}  // namespace

std::int64_t chosen_column(const Draw& draw, Random& of_row) {
  const std::int64_t last = draw.context.columns - 1;
  const std::int64_t any = of_row.between(0, last);
  return of_row.pick(std::array{any, any, any, last, last, std::int64_t{0}});
}

Bits unit_value(Draw& draw) { return float_between(draw, -4, 1); }
Bits positive_unit(Draw& draw) { return draw.format.magnitude(unit_value(draw)); }
Bits negative_unit(Draw& draw) { return unit_value(draw) | draw.format.sign_bit(); }
Bits zero_value(Draw& /*draw*/) { return 0; }

Bits unit_or_byte(Draw& draw) {
  return draw.format.is_float() ? unit_value(draw) : draw.random.bits(8) & draw.format.mask();
}

// The ends of i8, where a product needs 15 bits and a pair of them overflows 16.
Bits positive_or_extreme(Draw& draw) {
  if (draw.format.is_float()) return positive_unit(draw);
  return draw.format.from_integer(draw.random.pick(std::array{-128, -128, -128, 127}));
}

Bits spread_value(Draw& draw) { return float_between(draw, -12, 4); }

// One side of the product has full mantissas and the other powers of two, as the case decides.
Bits hot_side(Draw& draw) {
  Random of_row = draw.of_row();
  if (!is_chosen(draw, of_row)) return 0;
  return draw.of_case().one_in(2) ? unit_value(draw) : signed_power(draw);
}

Bits cold_side(Draw& draw) {
  return draw.of_case().one_in(2) ? signed_power(draw) : unit_value(draw);
}

// +2^15 and -2^15 at the ends, against ones. An f16 accumulator loses all that lies between them.
Bits bracketing_side(Draw& draw) {
  if (!is_at_an_end(draw)) return signed_one(draw);
  return drawn_as(draw.format, draw.column() == 0 ? 0x1p15 : -0x1p15);
}

Bits bracketed_side(Draw& draw) {
  return is_at_an_end(draw) ? drawn_as(draw.format, 1) : signed_one(draw);
}

Bits logit_value(Draw& draw) { return drawn_as(draw.format, 8 * signed_fraction(draw.random)); }

// A mask that is a large finite number, over all of a row or most of it.
RowFill row_fill(const Draw& draw) {
  Random of_row = draw.of_row();
  const double mask = std::max(of_row.pick(std::array{-2e4, -5e4, -1e6}), -draw.format.max());
  return {drawn_as(draw.format, mask), 0, 0, of_row.one_in(2)};
}

Bits filled_row(Draw& draw) {
  const RowFill fill = row_fill(draw);
  return fill.keeps_some && draw.random.one_in(4) ? unit_value(draw) : fill.mask;
}

double row_scale(const Draw& draw) {
  const int max_log2 = draw.format.max_exponent / 3;
  Random of_row = draw.of_row();
  const std::int64_t exponent =
      of_row.one_in(2) ? of_row.between(-max_log2, max_log2) : of_row.between(-10, 0);
  return two_to(static_cast<int>(exponent));
}

Bits scaled_row(Draw& draw) {
  return drawn_as(draw.format, draw.format.to_double(unit_value(draw)) * row_scale(draw));
}

double row_offset(const Draw& draw) {
  Random of_row = draw.of_row();
  const int most = std::min(
      {draw.format.precision - 2, draw.format.max_exponent - 1, 2 * draw.format.precision / 3 + 3});
  const double scale = two_to(static_cast<int>(of_row.between(3, std::max(most, 3))));
  const double fraction = signed_fraction(of_row);
  return scale * (fraction + (fraction < 0 ? -1 : 1));
}

Bits offset_row(Draw& draw) {
  return drawn_as(draw.format, row_offset(draw) + 2 * signed_fraction(draw.random));
}

double row_rise(const Draw& draw) {
  return draw.of_row().pick(std::array{2.0, 30.0, 200.0, -30.0});
}

Bits ramp_row(Draw& draw) {
  const double rise = row_rise(draw);
  const double along =
      static_cast<double>(draw.column()) / static_cast<double>(draw.context.columns);
  return drawn_as(draw.format, rise * along + signed_fraction(draw.random) / 64);
}

Bits constant_row(Draw& draw) {
  Random of_row = draw.of_row();
  return of_row.one_in(3) ? drawn_as(draw.format, 4 * signed_fraction(of_row)) : 0;
}

RowFill row_mask(const Draw& draw) {
  Random of_row = draw.of_row();
  chosen_column(draw, of_row);
  const std::int64_t edge = of_row.between(0, draw.context.columns);
  const std::int64_t way = of_row.between(0, 3);
  return {drawn_as(draw.format, -infinity), way == 1 ? edge : 0,
          way == 0   ? edge
          : way == 1 ? draw.context.columns
                     : 0,
          way == 2};
}

Bits masked_row(Draw& draw) {
  Random of_row = draw.of_row();
  if (is_chosen(draw, of_row)) return unit_value(draw);
  const RowFill fill = row_mask(draw);
  const bool kept = (draw.column() >= fill.kept_from && draw.column() < fill.kept_to) ||
                    (fill.keeps_some && draw.random.one_in(4));
  return kept ? unit_value(draw) : fill.mask;
}

Bits nan_row(Draw& draw) {
  Random of_row = draw.of_row();
  const bool chosen = is_chosen(draw, of_row);
  return chosen && of_row.one_in(3) ? drawn_as(draw.format, not_a_number) : unit_value(draw);
}

Bits tied_value(Draw& draw) {
  const std::array values{-1.0, -0.0, 0.0, 1.0, 2.0};
  const std::int64_t most = draw.of_row().between(0, 4);
  return drawn_as(draw.format, values[draw.random.between(0, most)]);
}

Bits extreme_row(Draw& draw) {
  Random of_row = draw.of_row();
  const double usual = of_row.pick(std::array{-infinity, -infinity, -draw.format.max(), 0.0});
  const bool rare = of_row.one_in(2) && draw.random.between(0, draw.context.columns) < 2;
  if (!rare) return usual == 0 ? wide_value(draw) : drawn_as(draw.format, usual);
  return drawn_as(draw.format,
                  draw.random.pick(std::array{not_a_number, not_a_number, infinity, -1.0}));
}

Bits index_value(Draw& draw) {
  Random of_case = draw.of_case();
  const std::int64_t last = draw.context.bound - 1;
  const std::int64_t favourite = of_case.between(0, last);
  if (of_case.one_in(3))
    return draw.random.pick(std::array{favourite, favourite, last, std::int64_t{0}});
  return draw.random.between(0, last);
}

Bits small_integer(Draw& draw) { return drawn_integer(draw.format, draw.random.between(-4, 4)); }

Bits integer_row(Draw& draw) {
  Random of_row = draw.of_row();
  const bool chosen = is_chosen(draw, of_row);
  // A sweep has only one very long row, which cannot be left to chance.
  if (chosen && (of_row.one_in(2) || draw.context.columns > 4096))
    return drawn_as(draw.format, two_to(draw.format.precision - 2) + 1);
  const auto magnitude = static_cast<double>(draw.random.between(1, 4));
  return drawn_as(draw.format, with_either_sign(draw.random, magnitude));
}

Bits one_hot_row(Draw& draw) {
  Random of_row = draw.of_row();
  return is_chosen(draw, of_row) ? unit_value(draw) : 0;
}

// exp overflows past 88.7 in float, and past 709.8 in double.
Bits outlier_row(Draw& draw) {
  if (draw.column() != draw.of_row().between(0, draw.context.columns - 1)) return logit_value(draw);
  return drawn_as(draw.format, draw.format.compute == DType::f64 ? 1024 : 128);
}

Bits cancelling_row(Draw& draw) {
  const std::int64_t columns = draw.context.columns;
  const std::int64_t large = std::min(draw.of_row().between(1, 8), columns / 2);
  if (draw.column() >= large && draw.column() < columns - large) return small_integer(draw);
  return drawn_as(draw.format, draw.column() < large ? 32000 : -32000);
}

Family uniform_family(std::string name, Bits (*source)(Draw&), int inputs, int weight) {
  return {std::move(name), std::vector<Source>(inputs, {source}), true, weight};
}

std::vector<Family> sum_families() {
  return {uniform_family("dense", dense_value),
          uniform_family("whole", integer_row, 1, 2),
          uniform_family("positive", positive_unit),
          uniform_family("one_hot", one_hot_row),
          uniform_family("cancel", cancelling_row),
          uniform_family("scaled", scaled_row),
          uniform_family("nan", nan_row)};
}

std::vector<Family> order_families(bool with_nan) {
  std::vector<Family> families{
      uniform_family("dense", dense_value), uniform_family("ties", tied_value, 1, 2),
      uniform_family("negative", negative_unit), uniform_family("one_hot", one_hot_row),
      uniform_family("wide", tied_or_infinite)};
  if (with_nan) families.push_back(uniform_family("special", extreme_row, 1, 2));
  return families;
}

std::vector<Family> softmax_families(bool with_masks) {
  std::vector<Family> families{
      uniform_family("dense", logit_value),  uniform_family("offset", offset_row),
      uniform_family("whole", constant_row), uniform_family("spread", dense_value),
      uniform_family("ramp", ramp_row),      uniform_family("filled", filled_row)};
  if (with_masks) families.push_back(uniform_family("masked", masked_row));
  families.push_back(uniform_family("outlier", outlier_row, 1, 0));  // only at model sizes
  return families;
}

std::vector<Family> product_families(std::string_view roles, bool with_nan) {
  std::vector<Family> families;
  const auto add = [&](const char* name, Source left, Source right, Source bias,
                       bool has_integers) {
    Family& family = families.emplace_back(Family{name, {}, has_integers});
    for (const char role : roles)
      family.sources.push_back(role == 'l' ? left : role == 'r' ? right : bias);
  };
  add("dense", {unit_or_byte}, {unit_or_byte}, {unit_value}, true);
  add("whole", {small_integer}, {small_integer}, {small_integer}, true);
  add("one_hot", {hot_side}, {cold_side}, {zero_value}, false);
  add("cancel", {bracketing_side}, {bracketed_side}, {small_integer}, false);
  add("positive", {positive_or_extreme}, {positive_or_extreme}, {positive_unit}, true);
  add("spread", {spread_value}, {spread_value}, {spread_value}, false);
  if (with_nan) add("nan", {nan_row}, {unit_value}, {unit_value}, false);
  return families;
}

std::vector<Family> with_other_inputs(std::vector<Source> before, std::vector<Family> families,
                                      const std::vector<Source>& after) {
  for (Family& family : families) {
    family.sources.insert(family.sources.begin(), before.begin(), before.end());
    family.sources.insert(family.sources.end(), after.begin(), after.end());
  }
  return families;
}

}  // namespace opsweep::reference
