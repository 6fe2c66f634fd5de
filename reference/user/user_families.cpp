#include "reference/user/user_families.hpp"

#include <fmt/core.h>

#include "reference/families/elementwise.hpp"
#include "reference/families/hard_values.hpp"

namespace opsweep::reference {
namespace {

// The sources of the first float input, of the second, and of the others.
struct Recipe {
  const char* name;
  Source first, second, rest;
  int weight = 1;
};

Recipe alike(const char* name, Source source, int weight = 1) {
  return {name, source, source, source, weight};
}

Recipe first_only(const char* name, Source source) {
  return {name, source, {unit_value}, {unit_value}};
}

Source source_in(const std::vector<Family>& families, std::string_view name, int input = 0) {
  return std::ranges::find(families, name, &Family::name)->sources[input];
}

// The largest bytes, some of them odd. A sum of a thousand of their products is no longer a float.
Bits extreme_value(Draw& draw) {
  if (draw.format.is_float()) return positive_unit(draw);
  const std::int64_t least = draw.format.sign_bit() != 0 ? -128 : 254;
  return draw.format.from_integer(draw.random.between(least, least + 1));
}

// Each of its 4-bit values may be any of the 16.
bool is_packed(const ParsedSignature::Tensor& tensor) {
  return tensor.rule && tensor.rule->kind == Structure::Kind::packed;
}

bool has_integers(const Recipe& recipe) {
  const std::set<Bits (*)(Draw&)> sources{dense_value,   wide_value,    mixed_value,
                                          integer_value, small_integer, extreme_value};
  return sources.contains(recipe.first.draw) && sources.contains(recipe.rest.draw);
}

std::vector<Recipe> elementwise_recipes(bool has_second) {
  const std::vector<Family> binary = quotient_families();
  const auto pair = [&](const char* name, Source rest, int weight) {
    return Recipe{name, source_in(binary, name), source_in(binary, name, 1), rest, weight};
  };
  std::vector<Recipe> recipes{
      alike("dense", {dense_value}),
      alike("uniform", source_in(exponential_families(), "uniform")),
      pair("special", {mixed_value}, 1),
      alike("wide", {wide_value}),
      alike("mixed", {mixed_value}),
      alike("whole", {integer_value}),
      alike("positive", {positive_unit}),
      alike("decimal", {decimal_value}),
      {"threshold", source_in(exponential_families(), "threshold"), {small_integer}, {unit_value}},
      {"near_whole",
       source_in(rounding_families(), "near_step"),
       {small_integer},
       {small_integer}}};
  if (has_second) {
    recipes.push_back(pair("close", {unit_value}, 1));
    recipes.push_back(pair("near_step", {unit_value}, 2));
  }
  return recipes;
}

std::vector<Recipe> row_recipes() {
  return {alike("dense", {unit_value}, 2),
          alike("whole", {small_integer}),
          alike("spread", {dense_value}),
          alike("positive", {positive_unit}),
          alike("negative", {negative_unit}),
          alike("scaled", {scaled_row}, 2),
          first_only("offset", {offset_row}),
          first_only("ramp", {ramp_row}),
          first_only("one_hot", {one_hot_row}),
          alike("constant", {constant_row}),
          alike("ties", {tied_value}),
          {"probe", {integer_row}, {small_integer}, {small_integer}},
          first_only("masked", {masked_row}),
          first_only("nan", {nan_row})};
}

// A mean of about 2^(p/2) deviations, for the p bits that a kernel computes in. E[x^2] - E[x]^2
// then loses every digit, and a stable variance does not. Few rows of `offset` are so placed.
Bits shifted_row(Draw& draw) {
  const int half = format_of(draw.format.compute).precision / 2;
  const int most = std::min(half + 3, draw.format.precision - 3);
  Random of_row = draw.of_row();
  const double scale = two_to(static_cast<int>(of_row.between(most - 4, most)));
  const double fraction = signed_fraction(of_row);
  const double mean = scale * (fraction + (fraction < 0 ? -1 : 1));
  return drawn_as(draw.format, mean + 2 * signed_fraction(draw.random));
}

// For q and k of an attention. Only the first column counts, which keeps the scores' bound tight.
// One key in 16 stands out, and by more in each of 8 tiles, so that a running maximum leaps.
Bits first_column(Draw& draw) { return draw.column() == 0 ? drawn_as(draw.format, 1) : 0; }

Bits spiked_row(Draw& draw) {
  if (draw.column() > 0) return unit_value(draw);
  if (!draw.random.one_in(16)) return 0;
  const auto columns = static_cast<double>(draw.context.columns);
  const auto given = draw.context.attributes.find("scale");
  const double scale =
      given != draw.context.attributes.end() ? given->second : 1 / std::sqrt(columns);
  const std::int64_t tile = draw.index / draw.context.columns / 24 % 8;
  const auto score = static_cast<double>(2 * tile + draw.random.between(1, 4));
  return drawn_as(draw.format, score / std::max(std::abs(scale), 0x1p-8));
}

// For faults of a softmax, a sum, an integer product and a variance that the recipes above miss.
std::vector<Recipe> probing_recipes() {
  return {first_only("filled", {filled_row}),
          {"cancel", {cancelling_row}, {small_integer}, {small_integer}},
          alike("extreme", {extreme_value}, 2),
          first_only("shifted", {shifted_row})};
}

}  // namespace

std::vector<Family> user_families(const UserSignature& parsed, bool pointwise) {
  const auto is_float = [&](std::size_t input) {
    return format_of(parsed.tensors[input].dtype.value_or(DType::f32)).is_float();
  };
  std::vector<int> floats;
  for (std::size_t input = 0; input < parsed.inputs; ++input) {
    if (is_float(input)) floats.push_back(static_cast<int>(input));
  }
  // A source with a partner reads the partner's bits in its own dtype, so the two must match.
  const auto can_pair = [&](std::size_t i) {
    return i + 1 < floats.size() &&
           parsed.tensors[floats[i]].dtype == parsed.tensors[floats[i + 1]].dtype;
  };
  std::vector<Family> families;
  const auto add = [&](const Recipe& recipe, std::size_t first, std::string name) {
    Family& family =
        families.emplace_back(Family{std::move(name), {}, has_integers(recipe), recipe.weight});
    for (std::size_t input = 0; input < parsed.inputs; ++input) {
      const Source integers{is_packed(parsed.tensors[input]) ? full_width_value
                            : family.name == "whole"         ? small_integer
                                                             : dense_value};
      const Source other = is_float(input) ? recipe.rest : integers;
      family.sources.push_back(parsed.tensors[input].holds_positions() ? Source{index_value}
                                                                       : other);
    }
    if (first + 1 < floats.size()) family.sources[floats[first + 1]] = recipe.second;
    if (first < floats.size()) {
      Source& source = family.sources[floats[first]] = recipe.first;
      if (source.partner >= 0) source.partner = floats[first + 1];
    }
  };
  for (const Recipe& recipe :
       parsed.elementwise ? elementwise_recipes(can_pair(0)) : row_recipes()) {
    add(recipe, 0, recipe.name);
  }
  // In a gradient, dy comes before the operands that have the steps or the hard rows.
  for (const Recipe& recipe :
       parsed.elementwise ? elementwise_recipes(can_pair(1)) : row_recipes()) {
    const bool differs = recipe.first.draw != recipe.rest.draw;
    if (differs && floats.size() > 1 && parsed.tensors[floats[1]].leading)
      add(recipe, 1, fmt::format("{}_2", recipe.name));
  }
  if (!parsed.elementwise) {
    for (const Recipe& recipe : probing_recipes()) add(recipe, 0, recipe.name);
    if (floats.size() > 1 && parsed.tensors[floats[1]].leading)
      add(probing_recipes().back(), 1, "shifted_2");
    if (floats.size() > 2 && parsed.tensors[floats[1]].axes.size() > 1)
      add({"spikes", {first_column}, {spiked_row}, {unit_value}, 2}, 0, "spikes");
    add({"outlier", {outlier_row}, {unit_value}, {unit_value}, 0}, 0, "outlier");
    families = with_hard_values(std::move(families), parsed);
    // Among so many families, these need more turns to get the share that they have in the
    // catalogue.
    for (Family& family : families) {
      if (family.name.starts_with("large_")) family.weight = 4;
    }
  }
  // The family `wide` gives an elementwise operator integers of every length.
  Family full_width{"full_width", {}, true, 2};
  bool is_needed = !parsed.elementwise;
  for (std::size_t input = 0; input < parsed.inputs; ++input) {
    const bool is_index = parsed.tensors[input].holds_positions();
    full_width.sources.push_back({is_index ? index_value : full_width_value});
    is_needed = is_needed || (!is_float(input) && !is_index);
  }
  if (is_needed) families.push_back(std::move(full_width));
  if (pointwise && parsed.inputs == 1)
    families.push_back(
        {std::string(every_family), {source_in(rounding_families(), every_family)}, false, 0});
  return families;
}

}  // namespace opsweep::reference
