// What declarations do to the cases that are planned, to shrinking, and to what passes.
#include <set>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "harness/judge/judge.hpp"
#include "harness/shrink/shrink.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::declarations_test {
namespace {

Declarations declared_for(const std::string& op, const std::string& chain) {
  return {chain.empty() ? std::vector<Declaration>() : parse_declarations({chain}),
          built_in_catalogue().find(op)};
}

Planner planner_under(const std::string& op, const std::string& chain, std::uint64_t seed = 1,
                      FamilyFilter families = {}) {
  return {seed,
          built_in_catalogue().find(op),
          DType::f32,
          declared_for(op, chain),
          {},
          Tier::ordinary,
          std::move(families)};
}

bool any_case(const CaseSpec& /*spec*/) { return true; }

std::vector<CaseSpec> specs_under(const std::string& op, const std::string& chain) {
  const Planner planner = planner_under(op, chain);
  std::vector<CaseSpec> specs;
  specs.reserve(200);
  for (int i = 0; i < 200; ++i) specs.push_back(spec_of(planner.plan(i, any_case)));
  return specs;
}

bool passes_under(const std::string& chain, const Case& c, const Arrays& outputs) {
  return judge(c, outputs, declared_for(c.op->name, chain).accuracy).faults.empty();
}

TEST_CASE("a range of sizes is built, with both of its ends") {
  std::set<std::int64_t> widths;
  for (const CaseSpec& spec :
       specs_under("softmax", "min_dim(0, -1, 5001).max_dim(0, -1, 6000).multiple_of(0, -1, 8)"))
    widths.insert(spec.inputs[0].back());
  CHECK(*widths.begin() == 5008);
  CHECK(*widths.rbegin() == 6000);
  CHECK(widths.size() > 10);
}

TEST_CASE("equal sizes, fixed attributes and tensors that are not empty are built together") {
  std::set<std::int64_t> lengths;
  for (const CaseSpec& spec : specs_under("attention",
                                          "same_dim(0, 2, 1, 2).multiple_of(1, 2, 16).not_empty"
                                          ".fixed_attr(causal, 1).fixed_attr(scale, 0.3)")) {
    REQUIRE(spec.inputs[0][2] == spec.inputs[1][2]);
    REQUIRE(spec.inputs[0][2] % 16 == 0);
    REQUIRE(element_count(spec.outputs[0]) > 0);
    REQUIRE(spec.space.attributes == Attributes{{"causal", 1}, {"scale", 0.3}});
    lengths.insert(spec.inputs[0][2]);
  }
  CHECK(lengths.size() > 2);
  for (const CaseSpec& spec : specs_under("topk", "fixed_attr(k, 3000).dim(0, -1, {4096})"))
    REQUIRE(spec.outputs[0].back() == 3000);
  for (const CaseSpec& spec : specs_under("add", "always_in_place(0, 1).broadcast"))
    REQUIRE(spec.setup.in_place == InPlace{0, 1});
}

TEST_CASE("a predicate that wants two equal sizes gets every case, under every seed") {
  const auto is_self_attention = [](const CaseSpec& spec) {
    return spec.inputs[0][2] == spec.inputs[1][2] && spec.space.attributes.at("causal") == 0 &&
           spec.space.attributes.at("scale") < 0.2;
  };
  for (std::uint64_t seed = 10; seed < 13; ++seed) {
    const Planner planner =
        planner_under("attention", "dim(0, 3, {32}).multiple_of(0, 2, 64)", seed);
    for (int i = 0; i < 200; ++i) REQUIRE_NOTHROW(planner.plan(i, is_self_attention));
  }
}

TEST_CASE("a family filter holds for the rare cases too") {
  for (const auto& [glob, wanted] : {std::pair("ramp", std::set<std::string>{"ramp"}),
                                     {"[or]*", {"offset", "outlier", "ramp"}}}) {
    const Planner planner = planner_under("softmax", "", 1, {{glob}});
    std::set<std::string> families;
    for (int i = 0; i < 200; ++i) families.insert(planner.plan(i, any_case).family);
    CHECK(families == wanted);
  }
}

TEST_CASE("declarations that no case can meet are named, and no others") {
  const std::tuple<const char*, const char*, const char*> rows[] = {
      {"add", "dim(0, 0, {6}).strided.multiple_of(0, 0, 4)",
       ".dim(0, 0, {6}) and .multiple_of(0, 0, 4) contradict"},
      {"add", "max_dim(0, 0, 0).not_empty", ".max_dim(0, 0, 0) and .not_empty() contradict"},
      {"add", "always_in_place(0, 0).in_place(0, 1)", "contradict"},
      {"add", "zero_strides(0).always_in_place(0, 0)", "contradict"},
      {"attention", "fixed_attr(causal, 0).fixed_attr(causal, 1)", "contradict"},
      {"attention", "fixed_attr(casual, 0)", "did you mean 'causal'"},
      {"argmax", "stochastic_rounding(0)", "y holds integers"},
      {"add", "output_ulps(0, 1).output_tolerance(0, 1, 1)", "not both"},
      {"matmul", "dim(0, 2, {4}).not_empty", "can meet .dim(0, 2, {4})"},
      {"matmul", "min_dim(0, 0, 100000).strided.min_dim(0, 1, 100000)",
       "can meet .min_dim(0, 0, 100000) with .min_dim(0, 1, 100000)"},
      {"topk", "fixed_attr(k, 9).max_dim(0, -1, 8)",
       "can meet .fixed_attr(\"k\", 9) with .max_dim(0, -1, 8)"}};
  for (const auto& row : rows) {
    const std::string message =
        message_of<BadInput>([&] { planner_under(std::get<0>(row), std::get<1>(row)); });
    INFO(message);
    CHECK(has(message, std::get<2>(row)));
  }
}

TEST_CASE("shrinking cuts two axes together, where they must be equal") {
  const Declarations square = declared_for("matmul", "same_dim(0, 0, 1, 1).min_dim(0, 0, 3)");
  const Attempt fails = [&](const Case& c) {
    return square.objection(c).empty() ? std::optional(make_fault(Cause::crash, "")) : std::nullopt;
  };
  const Case start = generate(case_named("matmul/f32/dense/1@shape0=40x7@shape1=7x40"));
  const Case shrunk = shrink({start, fails(start).value()}, fails, 600).c;
  CHECK(shapes_of(shrunk.inputs) == Shapes{{3, 1}, {1, 3}});
}

TEST_CASE("a bound for one output leaves the others as they were") {
  const Case c = case_of("mul_grad", DType::f32, {1, 1, 1});
  const Array right = array_of(DType::f32, {1});
  const Array off = array_of(DType::f32, {1 + 0x1p-20});
  for (const char* chain : {"output_ulps(1, 8)", "output_tolerance(1, 1e-6, 0)"}) {
    CHECK(passes_under(chain, c, {right, off}));
    CHECK(!passes_under(chain, c, {off, right}));
  }
  CHECK(!passes_under("tolerance(1, 1).output_ulps(1, 7)", c, {right, off}));
}

TEST_CASE("stochastic rounding gives either neighbour of the exact result, and nothing else") {
  const auto accepted = [](const char* chain, double a, double b) {
    Values all;
    for (const double got : {254.0, 255.0, 256.0, 258.0, 260.0}) {
      if (passes_under(chain, case_of("add", DType::bf16, {a, b}), {array_of(DType::bf16, {got})}))
        all.push_back(got);
    }
    return all;
  };
  CHECK(accepted("", 256, 0.25) == Values{256});
  CHECK(accepted("stochastic_rounding(0)", 256, 0.25) == Values{256, 258});
  CHECK(accepted("stochastic_rounding(0)", 256, -0.25) == Values{255, 256});
  CHECK(accepted("stochastic_rounding(0)", 255, 1) == Values{256});
}

TEST_CASE("any of the ties may be chosen under any_tie_order, and no smaller element") {
  const Case c = make_case("argmax", {array_of(DType::f32, {5, 1, 5})});
  const auto index = [](double at) { return Arrays{array_of(DType::i64, {at}, Shape{})}; };
  CHECK(!passes_under("", c, index(2)));
  CHECK(passes_under("any_tie_order", c, index(2)));
  CHECK(!passes_under("any_tie_order", c, index(1)));

  const auto row = [](const Values& values) {
    return array_of(DType::f32, values, Shape{1, 1, 1, std::ssize(values)});
  };
  const Case pool = make_case("max_pool2d_grad", {row({1}), row({5, 1, 5})},
                              {{"kernel_h", 1}, {"kernel_w", 3}, {"stride_h", 1}, {"stride_w", 1}});
  CHECK(!passes_under("", pool, {row({0, 0, 1})}));
  CHECK(passes_under("any_tie_order", pool, {row({0, 0, 1})}));
  CHECK(!passes_under("any_tie_order", pool, {row({0, 1, 0})}));
}

TEST_CASE("fast math grants the manual's limit in float, and nothing in double") {
  const auto passes = [](DType dtype, double relative) {
    return passes_under("fast_math", case_of("tanh", dtype, {0.5}),
                        {array_of(dtype, {std::tanh(0.5) * (1 + relative)})});
  };
  CHECK(passes(DType::f32, 0x1p-11));
  CHECK(!passes(DType::f32, 0x1.1p-11));
  CHECK(!passes(DType::f64, 0x1p-40));
}

}  // namespace
}  // namespace opsweep::test::declarations_test
