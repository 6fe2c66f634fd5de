#include <rapidcheck.h>

#include <set>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::generate_test {
namespace {

using Kind = Declaration::Kind;

std::vector<CaseName> plan(std::uint64_t seed, const std::string& op_name,
                           const std::vector<Declaration>& declared, const Shapes& shapes = {}) {
  Overrides pinned;
  for (const Shape& shape : shapes) pinned.shapes.emplace(pinned.shapes.size(), shape);
  const Operator& op = built_in_catalogue().find(op_name);
  const Planner planner(seed, op, DType::f32, Declarations(declared, op), pinned);
  std::vector<CaseName> names;
  names.reserve(200);
  for (int i = 0; i < 200; ++i)
    names.push_back(planner.plan(i, [](const CaseSpec&) { return true; }));
  return names;
}

TEST_CASE("a kernel that declares nothing gets plain cases of every rank and size") {
  std::set<std::size_t> ranks;
  std::set<std::string> families;
  std::set<std::int64_t> sizes;
  std::set<int> poisons;
  for (const CaseName& name : plan(5, "mod", {})) {
    const CaseSpec spec = spec_of(name);
    REQUIRE(Declarations().objection(spec).empty());
    ranks.insert(spec.inputs[0].size());
    families.insert(name.family);
    sizes.insert(spec.largest_tensor());
    poisons.insert(spec.setup.poison);
  }
  CHECK(ranks == std::set<std::size_t>{0, 1, 2, 3, 4, 5});
  CHECK(families.size() == built_in_catalogue().find("mod").families.size());
  CHECK(sizes.contains(0));
  CHECK(*sizes.rbegin() > 1 << 18);
  CHECK(poisons.size() == poison_patterns);
}

TEST_CASE("a generated case shares its spec until it is changed") {
  Case c = generate(case_named("softmax/f32/dense/1@shape0=3x4"));
  CHECK(c.shared_spec() == c.shared_spec());
  Case changed = c;
  SECTION("in an attribute") {
    changed.attributes["axis"] = 0;
    CHECK(changed.shared_spec()->space.attributes.at("axis") == 0);
  }
  SECTION("in a shape") {
    changed.inputs[0] = Array(DType::f32, {2, 2});
    CHECK(changed.shared_spec()->outputs[0] == Shape{2, 2});
  }
  SECTION("in its setup") {
    changed.setup.schedule = 7;
    CHECK(changed.shared_spec()->setup.schedule == 7);
  }
}

TEST_CASE("declarations select names, and a name gives the same case from its text") {
  const std::vector<Declaration> declared{{Kind::strided},       {Kind::broadcast},
                                          {Kind::unaligned},     {Kind::in_place, {0, 0}},
                                          {Kind::finite_inputs}, {Kind::multiple_of, {2, -2, 6}}};
  int broadcasts = 0;
  int in_place = 0;
  for (const CaseName& name : plan(7, "mul_grad", declared)) {
    const Case c = generate(name);
    REQUIRE(generate(case_named(name.text())) == c);
    REQUIRE(c.is_finite());
    REQUIRE(c.inputs[2].shape().end()[-2] % 6 == 0);
    broadcasts += c.spec().broadcasts() ? 1 : 0;
    in_place += c.setup.in_place ? 1 : 0;
  }
  CHECK(broadcasts > 20);
  CHECK(in_place > 5);
}

TEST_CASE("a pinned shape is kept, and one that breaks a rule is refused") {
  for (const CaseName& name : plan(1, "add", {{Kind::broadcast}}, {{4, 5}})) {
    REQUIRE(spec_of(name).inputs[0] == Shape{4, 5});
  }
  CHECK(has(message_of<BadInput>([] { plan(1, "add", {}, {{4}, {5}}); }), "do not broadcast"));
  CHECK(has(message_of<BadInput>([] { plan(1, "floor", {}, {{4}, {4}}); }), "floor takes 1 input"));
  CHECK(has(message_of<NoVerdict>([] { plan(1, "add", {}, {{4}, {1}}); }), ".broadcast()"));
}

TEST_CASE("the special family crosses every special value with every other") {
  for (const auto& [dtype, count] : {std::pair("f16", 23), {"f64", 23}, {"i32", 13}, {"i64", 19}}) {
    const Case c = generate(case_named("mod/" + std::string(dtype) + "/special/3@shape0=529"));
    std::set<std::pair<Bits, Bits>> pairs;
    for (int i = 0; i < 529; ++i) pairs.emplace(c.inputs[0][i], c.inputs[1][i]);
    CHECK(std::ssize(pairs) == count * count);
  }
}

TEST_CASE("near_step puts a rounded quotient on the wrong side often, where dense seldom does") {
  const auto wrong_floors = [](const std::string& family) {
    const Case c = generate(case_named("floor_divide/f32/" + family + "/1@shape0=10000"));
    const auto expected = expected_of(c, 0);
    const Values a = values_of(c.inputs[0]);
    const Values b = values_of(c.inputs[1]);
    int wrong = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      wrong += expected[i].steps == 1 &&
                       std::floor(static_cast<float>(a[i] / b[i])) == expected[i].step_low
                   ? 1
                   : 0;
    }
    return wrong;
  };
  CHECK(wrong_floors("near_step") > 1500);
  CHECK(wrong_floors("dense") < 100);
}

TEST_CASE("no layout puts two elements in one place") {
  REQUIRE(rc::check([](std::uint64_t seed) {
    const CaseSpec spec =
        spec_of(case_named("add/f32/dense/" + std::to_string(seed) + "@strided=1"));
    for (std::size_t tensor = 0; tensor < 3; ++tensor) {
      const Shape& shape = spec.shape(tensor);
      std::set<std::int64_t> offsets;
      Walk walk(shape, spec.setup.layouts[tensor].strides(shape));
      for (std::int64_t i = 0; i < element_count(shape); ++i, walk.next())
        offsets.insert(walk.offset());
      RC_ASSERT(std::ssize(offsets) == element_count(shape));
    }
  }));
}

}  // namespace
}  // namespace opsweep::test::generate_test
