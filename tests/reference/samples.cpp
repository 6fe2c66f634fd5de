#include "tests/reference/samples.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/generate/generate.hpp"
#include "tests/support/cases.hpp"

namespace opsweep::test {
namespace {

// Real attributes and the axis are left to the operator.
Attributes draw_integer_attributes(const Operator& op, Random& random) {
  Attributes drawn;
  for (const Attribute& attribute : op.attributes) {
    if (!attribute.integer || attribute.name == "axis" || attribute.least < 0) continue;
    const auto above = static_cast<double>(random.between(0, attribute.name == "size" ? 5 : 2));
    drawn[attribute.name] = std::min(attribute.least + above, attribute.most);
  }
  return drawn;
}

// Sizes for the letters of the operator's signature, which may break its rules. A tensor with an
// axis such as D/2 is left to the operator.
Overrides draw_overrides(const Operator& op, Random& random) {
  Overrides overrides{{}, draw_integer_attributes(op, random)};
  std::map<std::string, Shape> sizes;
  Shape& others = sizes["..."];
  others.resize(random.between(0, 2));
  for (std::int64_t& extent : others) extent = random.between(1, 4);
  if (op.has_attribute("groups")) {
    const auto groups = static_cast<std::int64_t>(overrides.attributes["groups"]);
    sizes["c"] = {random.between(1, 2)};
    sizes["C"] = {groups * sizes["c"][0]};
    sizes["O"] = {groups * random.between(1, 2)};
  }
  for (int input = 0; input < std::ssize(op.inputs); ++input) {
    if (op.inputs[input] == "dy" || op.axes[input] == "[]") continue;
    const std::string& pattern = op.axes[input];
    if (pattern.find_first_of("+-*/") != std::string::npos) continue;
    const auto letters = split(pattern.substr(1, pattern.size() - 2), ',');
    Shape& shape = overrides.shapes[input];
    for (const std::string& letter : letters) {
      const bool is_long = letters.size() < 4 || letter == "H" || letter == "W";
      const std::int64_t least = random.one_in(4) ? 0 : 1;
      const Shape size{random.between(least, is_long ? 6 : letter == "N" ? 2 : 4)};
      const Shape& known = sizes.emplace(letter, size).first->second;
      shape.insert(shape.end(), known.begin(), known.end());
    }
    if (op.has_attribute("axis")) {
      const auto axis = random.between(-std::ssize(shape), std::ssize(shape) - 1);
      overrides.attributes.emplace("axis", axis);
    }
  }
  return overrides;
}

bool is_small(const CaseName& name, double terms) {
  try {
    const CaseSpec spec = spec_of(name);
    return spec.space.work - spec.space.overhead <= terms &&
           static_cast<double>(spec.largest_tensor()) <= terms;
  } catch (const BadInput&) {
    return false;
  }
}

// Where the rules allow no such sizes, as with groups of 32, the operator draws them all. Where
// none of its own cases is small enough either, the limit rises.
CaseName small_case(CaseName name, int number, double terms, int points, Random& random) {
  const Operator& op = *name.op;
  for (int attempt = 0; attempt < 10000; ++attempt) {
    name.seed = random.word();
    if (op.is_pointwise()) {
      name.overrides.shapes[0] = number % 4 == 3 ? Shape{2, 1, points / 2} : Shape{points / 2, 2};
      name.broadcast = number % 2 == 1;
      return name;
    }
    name.overrides = number % 2 == 1 && attempt < 200 ? draw_overrides(op, random) : Overrides();
    if (is_small(name, std::ldexp(terms, attempt / 1000))) return name;
  }
  throw std::runtime_error("no small case like " + name.text());
}

std::string differs(const Big& given, const Big& exact) {
  return fmt::format("the reference has {:a} and MPFR {:a}, {:.3g} apart", given.nearest(),
                     exact.nearest(), (given - exact).nearest());
}

}  // namespace

std::vector<CaseName> small_cases(const Operator& op, int count, double terms, int points) {
  Random random(Key(1).with(op.name));
  std::vector<CaseName> names;
  names.reserve(op.dtypes.size() * op.families.size() * count);
  for (const DTypes dtype : op.dtypes) {
    for (const Family& family : op.families) {
      if (!family.applies_to(dtype)) continue;
      CaseName name;
      name.op = &op;
      name.dtype = dtype;
      name.family = family.name;
      for (int i = 0; i < count; ++i) names.push_back(small_case(name, i, terms, points, random));
    }
  }
  return names;
}

std::vector<Expected> expected_once(const Case& c, int output, const Arrays* got) {
  std::vector<Expected> expected(element_count(c.spec().outputs[output]));
  std::vector<int> times(expected.size());
  const auto keep = [&](std::int64_t index, std::span<const Expected> some) {
    for (const Expected& element : some) {
      expected.at(index) = element;
      ++times.at(index++);
    }
  };
  const Accuracy accuracy;
  const auto reference = c.op->reference(c, output, accuracy);
  if (got != nullptr) reference->follow(*got);
  reference->expect(keep, got != nullptr ? &got->at(output) : nullptr);
  if (std::count(times.begin(), times.end(), 1) != std::ssize(times)) {
    throw std::runtime_error(c.op->name + " gives an element twice, or never");
  }
  return expected;
}

std::string disagreement(const Expected& expected, const Big& exact, const Format& format) {
  const Big given(format, expected.bits);
  if (!format.is_float()) {
    return exact.is_finite() && expected.bits == exact.wrapped(format) ? "" : differs(given, exact);
  }
  const double value = given.nearest();
  const double right = exact.rounded(format);

  if (!(expected.ulps >= 0 && expected.atol >= 0) || std::isinf(expected.atol)) {
    return fmt::format("a bound of {} ULP + {}", expected.ulps, expected.atol);
  }
  // Where libraries differ, as on gelu(-inf), the definition may give the other answer.
  if (expected.also && expected.special_inputs && identical(*expected.also, right)) return "";

  const bool same = identical(value, right) || (expected.any_zero_sign && value == right);
  const bool unbounded = expected.ulps == 0 && expected.atol == 0;
  const bool zeros = value == 0 && right == 0 && expected.atol == 0;
  if (!same && (unbounded || zeros || !std::isfinite(value) || !std::isfinite(right))) {
    return differs(given, exact);
  }
  if (std::isnan(value)) return "";

  const double base = std::clamp(value, -format.max(), format.max());
  const double unit = format.ulp(base);
  const Big claimed =
      std::isinf(value) && !expected.overflows ? given : Big(base) + Big(expected.excess) * unit;
  // Far past the largest number, no bound reaches back, and `excess` has too few bits.
  const Big far = Big(format.max()) + Big(unit).scaled(30);
  if (std::isinf(value) && abs(exact) > far && abs(claimed) > far) return "";
  const bool close = abs(claimed - exact) <= Big(std::max(unit, expected.atol)).scaled(-20);
  return close ? "" : differs(claimed, exact);
}

void Tally::add(const std::string& fault, const CaseName& name, int output, std::int64_t index) {
  ++compared;
  if (fault.empty() || faults++ > 0) return;
  first_fault = fmt::format("{}, {}[{}]: {}", name.text(), name.op->outputs[output], index, fault);
}

}  // namespace opsweep::test
