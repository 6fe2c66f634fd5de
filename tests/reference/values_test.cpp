// Every reference's values against its definition in MPFR.
#include "harness/generate/generate.hpp"
#include "tests/reference/definitions.hpp"
#include "tests/reference/samples.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::values_test {
namespace {

// The definition's results, as a kernel would return them.
Arrays rounded_outputs(const Tensors& exact, const CaseSpec& spec) {
  Arrays outputs;
  for (const Tensor& tensor : exact) {
    const Format& format = spec.format(spec.inputs.size() + outputs.size());
    Array& array = outputs.emplace_back(format.dtype, tensor.shape);
    for (Index i = 0; i < tensor.size(); ++i) {
      if (format.is_float()) {
        array.set(i, format.from_double(tensor[i].rounded(format)));
      } else if (tensor[i].is_finite()) {
        array.set(i, tensor[i].wrapped(format));
      }
    }
  }
  return outputs;
}

// An index or a quantised value may have two right answers, at a tie or a boundary. There the
// reference must accept the definition's.
void compare(const CaseName& name, const Case& c, Tally& tally) {
  const CaseSpec spec = c.spec();
  Attributes attributes = c.attributes;
  attributes["input_dtype"] = static_cast<int>(c.dtype.input);
  attributes["output_dtype"] = static_cast<int>(c.dtype.output);
  const Tensors exact = definitions().at(c.op->name)(tensors_of(c.inputs), attributes);
  REQUIRE(exact.size() == spec.outputs.size());
  const Accuracy accuracy;
  for (int output = 0; output < std::ssize(exact); ++output) {
    REQUIRE(exact[output].shape == spec.outputs[output]);
    const Format& format = spec.format(c.inputs.size() + output);
    const auto expected = expected_once(c, output);
    const auto reference = c.op->reference(c, output, accuracy);
    std::vector<Expected> following;
    tally.elements += std::ssize(expected);
    for (Index i = 0; i < std::ssize(expected); ++i) {
      if (!expected[i].judged) continue;
      std::string fault = disagreement(expected[i], exact[output][i], format);
      if (!fault.empty() && (!format.is_float() || format.bytes == 1)) {
        if (following.empty()) {
          const Arrays got = rounded_outputs(exact, spec);
          following = expected_once(c, output, &got);
        }
        fault = disagreement(following[i], exact[output][i], format);
      }
      const auto settled = reference->recompute(i);
      if (fault.empty() && settled && settled->judged) {
        fault = disagreement(*settled, exact[output][i], format);
      }
      tally.add(fault, name, output, i);
    }
  }
}

// Puts values that no composite operator's family draws, but a user's files may hold, in a few
// places. An input with a rule is left valid.
void spoil_values(Case& c, Random& random) {
  for (std::size_t number = 0; number < c.inputs.size(); ++number) {
    Array& input = c.inputs[number];
    const Format& format = input.format();
    if (!format.is_float() || input.size() == 0 || c.op->structures.contains(c.op->inputs[number]))
      continue;
    const Values sizes{0,   format.ulp(0), format.min_normal(), std::sqrt(format.max()) / 4,
                       1e4, format.max(),  not_a_number,        infinity};
    for (Index left = random.between(0, 2); left > 0; --left) {
      const double size = random.pick(sizes);
      const double value = random.one_in(2) ? size : -size;
      input.set(random.between(0, input.size() - 1), format.from_double(value));
    }
  }
}

// Moves some real attributes to an end of their range.
void spoil_attributes(Case& c, Random& random) {
  for (const Attribute& attribute : c.op->attributes) {
    if (attribute.integer || !random.one_in(3)) continue;
    c.attributes[attribute.name] = random.one_in(2) ? attribute.least : attribute.most;
  }
}

TEST_CASE("every forward operator has a definition, and every definition an operator") {
  for (const Operator* op : built_in_catalogue().all()) {
    INFO(op->name);
    CHECK((op->name.ends_with("_grad") || definitions().contains(op->name)));
  }
  for (const auto& [name, definition] : definitions())
    CHECK_NOTHROW(built_in_catalogue().find(name));
}

TEST_CASE("every reference, and what it settles, agrees with the definition") {
  for (const auto& [op, definition] : definitions()) {
    std::map<std::string, Tally> tallies;
    for (const CaseName& name : small_cases(built_in_catalogue().find(op), 8, 1000, 24)) {
      INFO(name.text());
      compare(name, generate(name), tallies[name_of(name.dtype)]);
    }
    for (const auto& [dtype, tally] : tallies) {
      INFO(op << " in " << dtype << ": " << tally.first_fault);
      CHECK(tally.faults == 0);
      CHECK(tally.compared >= 30);
      CHECK(3 * tally.compared >= tally.elements);
    }
  }
}

TEST_CASE("what a composite reference judges among extreme values agrees with the definition") {
  for (const Operator* op : built_in_catalogue().all()) {
    if (op->is_pointwise()) continue;
    Tally tally;
    for (const CaseName& name : small_cases(*op, 8, 200, 0)) {
      INFO(name.text());
      Random random{Key(name.seed)};
      Case c = generate(name);
      spoil_values(c, random);
      spoil_attributes(c, random);
      if (definitions().contains(op->name)) {
        compare(name, c, tally);
        continue;
      }
      for (int output = 0; output < std::ssize(op->outputs); ++output) expected_once(c, output);
    }
    INFO(op->name << ": " << tally.first_fault);
    CHECK(tally.faults == 0);
    CHECK(4 * tally.compared >= tally.elements);
  }
}

TEST_CASE("a reference that is slightly wrong does not agree") {
  const Format& format = format_of(DType::f32);
  const Big third = Big(1) / 3;
  Expected expected = expected_once(case_of("div", DType::f32, {1, 3}), 0)[0];
  CHECK(disagreement(expected, third, format).empty());
  CHECK_FALSE(disagreement(expected, not_a_number, format).empty());
  CHECK_FALSE(disagreement(expected, infinity, format).empty());

  expected.excess += 0x1p-19;
  CHECK_FALSE(disagreement(expected, third, format).empty());
  expected.atol = 4 * format.ulp(1.0 / 3);
  CHECK(disagreement(expected, third, format).empty());
  expected.excess = not_a_number;
  CHECK_FALSE(disagreement(expected, third, format).empty());

  CHECK(disagreement(Expected(), 0.0, format).empty());
  CHECK_FALSE(disagreement(Expected(), -0.0, format).empty());
  CHECK_FALSE(disagreement(Expected(), 1, format_of(DType::i64)).empty());
}

}  // namespace
}  // namespace opsweep::test::values_test
