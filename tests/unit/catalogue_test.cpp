// What must hold for every operator: its cases, their names, their seed files and their shrinking.

#include <set>

#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "harness/generate/planner.hpp"
#include "harness/record/seed_file.hpp"
#include "harness/shrink/shrink.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::catalogue_test {
namespace {

using Kind = Declaration::Kind;

std::vector<CaseName> plan(const Operator& op, const std::vector<Declaration>& declared = {},
                           const Overrides& overrides = {}, Tier tier = Tier::ordinary) {
  const Planner planner(3, op, op.dtypes[0], Declarations(declared, op), overrides, tier);
  std::vector<CaseName> names(planner.case_count(200));
  for (int i = 0; i < std::ssize(names); ++i)
    names[i] = planner.plan(i, [](const CaseSpec&) { return true; });
  return names;
}

// Of the largest tensor of a case that is not empty: one block, one pair, or one segment's ends.
std::int64_t least_elements(const Operator& op) {
  if (op.name.ends_with("_fp4")) return 16;
  const std::set<std::string> pairs{"grouped_matmul", "int4_matmul", "rope", "rope_grad",
                                    "varlen_attention"};
  return pairs.contains(op.name) ? 2 : 1;
}

std::string refusal(const std::string& name) {
  return message_of<BadInput>([&] { spec_of(case_named(name)); });
}

TEST_CASE(
    "every operator's sweep has all its families, small and long cases, and names that read back") {
  for (const Operator* op : built_in_catalogue().all()) {
    INFO(op->name);
    std::set<std::string> families;
    std::set<std::int64_t> sizes;
    for (const CaseName& name : plan(*op, {{Kind::any_axis}})) {
      const CaseSpec spec = spec_of(name);
      const CaseSpec again = spec_of(case_named(name.text()));
      REQUIRE((again.inputs == spec.inputs && again.space.attributes == spec.space.attributes));
      families.insert(name.family);
      sizes.insert(spec.largest_tensor());
    }
    CHECK(families.size() == op->families.size());
    CHECK(*sizes.begin() <= least_elements(*op));
    CHECK(*sizes.rbegin() > (op->name == "attention" ? 1024 : 65535));
  }
}

TEST_CASE("a row operator gets the last axis, unless it declares any") {
  const auto axes = [](const std::vector<Declaration>& declared) {
    std::set<double> from_the_end;
    for (const CaseName& name : plan(built_in_catalogue().find("softmax"), declared)) {
      const CaseSpec spec = spec_of(name);
      from_the_end.insert(static_cast<double>(spec.inputs[0].size()) -
                          spec.space.attributes.at("axis"));
    }
    return from_the_end;
  };
  CHECK(axes({}) == std::set<double>{1});
  CHECK(axes({{Kind::any_axis}}).size() >= 4);
}

TEST_CASE("declared sizes reach every tensor that shares the axis") {
  for (const CaseName& name :
       plan(built_in_catalogue().find("matmul"),
            {{Kind::multiple_of, {0, 1, 16}}, {Kind::dim, {1, 1, 24, 40}}})) {
    const Shapes shapes = spec_of(name).inputs;
    REQUIRE(shapes[1][0] % 16 == 0);
    REQUIRE((shapes[1][1] == 24 || shapes[1][1] == 40));
  }
  int past_capped_grids = 0;
  for (const CaseName& name : plan(built_in_catalogue().find("rms_norm"),
                                   {{Kind::dim, {1, 0, 768}}, {Kind::multiple_of, {0, -2, 2}}})) {
    const CaseSpec spec = spec_of(name);
    REQUIRE(spec.inputs[0].back() == 768);
    REQUIRE(spec.largest_tensor() <= 1 << 21);
    past_capped_grids += spec.largest_tensor() > 1 << 20 ? 1 : 0;
  }
  CHECK(past_capped_grids == 1);
}

TEST_CASE("a pinned shape or attribute is kept, and the rest is drawn to suit") {
  for (const CaseName& name :
       plan(built_in_catalogue().find("conv2d"), {}, {{{0, {2, 6, 4, 9}}}, {{"stride_w", 2}}})) {
    const CaseSpec spec = spec_of(name);
    REQUIRE(spec.inputs[0] == Shape{2, 6, 4, 9});
    REQUIRE(spec.space.attributes.at("stride_w") == 2);
  }
  CHECK(spec_of(case_named("sum/f32/dense/1@axis=-3@shape0=2x3x4")).outputs[0] == Shape{3, 4});
}

TEST_CASE("a shape or attribute that an operator does not allow is refused with its rule") {
  const std::vector<std::pair<std::string, std::string>> calls{
      {"matmul/f32/dense/1@shape0=3", "a must have rank 2"},
      {"matmul/f32/dense/1@shape0=3x4@shape1=5x2", "K must be 4 in b too, not 5"},
      {"matmul/f32/dense/1@shape0=65536x2@shape1=2x65536", "past the limit of 67,108,864 elements"},
      {"matmul/f32/dense/1@shape0=8192x8192@shape1=8192x8192", "terms, past the limit"},
      {"matmul/i8/dense/1", "it has f16, bf16, f32, f64, i8-i32"},
      {"mean/f32/dense/1@shape0=3x0", "must be at least 1"},
      {"sum/f32/dense/1@shape0=scalar", "x must have an axis"},
      {"sum/f32/dense/1@axis=2@shape0=3x4", "axis must be from -2 to 1"},
      {"sum/f32/dense/1@axis=0.5", "axis must be a whole number"},
      {"sum/f32/dense/1@eps=1", "unknown suffix 'eps'"},
      {"topk/f32/dense/1@k=5@shape0=4", "k must be at most N"},
      {"layer_norm/f32/dense/1@eps=-1", "eps must be a number from 0"},
      {"layer_norm/f32/dense/1@eps=nan", "eps must be a finite number"},
      {"conv2d/f32/dense/1@groups=2@shape0=1x3x4x4", "groups must divide C and O"},
      {"conv2d/f32/dense/1@stride_h=0", "stride_h must be a whole number from 1"},
      {"conv2d/f32/dense/1@pad_h=0@shape0=1x1x2x2@shape1=1x1x3x1", "must fit in the padded image"},
      {"max_pool2d/f32/dense/1@kernel_h=2@pad_h=2", "at most half of the kernel"},
      {"dropout/f32/dense/1@ratio=1", "ratio must be a number from 0"},
      {"sum/f32/dense/1@repeat=2@shape0=5", "an axis of independent rows"},
      {"exp/f32/dense/1@repeat=68719476736@shape0=5", "past the limit"}};
  for (const auto& [name, rule] : calls) {
    INFO(name << ": " << refusal(name));
    CHECK(has(refusal(name), rule));
  }
  CHECK(has(message_of<BadInput>([] {
              make_case("cross_entropy", {Array(DType::f32, {1, 3}), array_of(DType::i64, {3})});
            }),
            "labels[0] is 3, and must be from 0 to 2"));
}

TEST_CASE("an exhaustive sweep's cases are each bit pattern once") {
  const Operator& op = built_in_catalogue().find("exp");
  const Array all = generate(plan(op, {}, {}, Tier::exhaustive).at(0)).inputs[0];
  REQUIRE(all.size() == 65536);
  std::int64_t in_place = 0;
  for (std::int64_t i = 0; i < all.size(); ++i) in_place += all[i] == static_cast<Bits>(i) ? 1 : 0;
  CHECK(in_place == 65536);
  CHECK(patterns_in(plan(op, {{Kind::dim, {0, -1, 768}}}, {}, Tier::exhaustive).at(0)) == 65536);

  const Planner planner(1, op, DType::f32, {}, {}, Tier::exhaustive);
  REQUIRE(planner.case_count(200) == 4096);
  const Array last = generate(planner.plan(4095, [](const CaseSpec&) { return true; })).inputs[0];
  CHECK((last[0] == 0xfff00000 && last[last.size() - 1] == 0xffffffff));
}

TEST_CASE(
    "the large tier passes 2^31 and 2^32 elements on the device, and stays small on the host") {
  for (const Operator* op : built_in_catalogue().all()) {
    const auto names = plan(*op, {}, {}, Tier::large);
    for (const CaseName& name : names) {
      INFO(name.text());
      const CaseSpec spec = spec_of(name);
      CHECK(spec.on_device().largest_tensor() > std::int64_t{1}
                                                    << (&name == &names.back() ? 32 : 31));
      CHECK(spec.largest_tensor() < 1 << 21);
      CHECK_FALSE(
          std::has_single_bit(static_cast<std::uint64_t>(spec.space.extents[spec.space.batch])));
    }
  }
}

TEST_CASE("every operator's cases survive a seed file, and shrink to one element") {
  const Scratch folder;
  for (const Operator* op : built_in_catalogue().all()) {
    for (const int seed_number : {4, 8, 20}) {
      Seed seed;
      seed.name = case_named(op->name + "/" + name_of(op->dtypes.back()) + "/dense/" +
                             std::to_string(seed_number));
      seed.shrunk = generate(seed.name);
      INFO(seed.name.text());
      CHECK(read_seed(write_seed(folder / "seeds", seed, {{}, {}, {}, {}}), built_in_catalogue())
                .shrunk == seed.shrunk);
      const auto always = [](const Case&) { return std::optional(Fault()); };
      CHECK(shrink({*seed.shrunk, {}}, always, 600).c.spec().largest_tensor() ==
            least_elements(*op));
    }
  }
}

}  // namespace
}  // namespace opsweep::test::catalogue_test
