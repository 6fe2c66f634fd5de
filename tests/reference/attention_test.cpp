// What the attention operators' masks, caps and empty sequences mean, and what their families show.
#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::attention_test {
namespace attention_test {
namespace {

constexpr DType f32 = DType::f32;

Values results(const Case& c, int output = 0) {
  return map_to_vector(expected_of(c, output), [](const Expected& expected) {
    return expected.judged ? format_of(f32).to_double(expected.bits) : not_a_number;
  });
}

// Every score is 0, so y is the mean of the values that a query sees.
Case averaging(std::int64_t queries, const Values& values, Attributes attributes) {
  const Shape keys{1, 1, std::ssize(values), 1};
  return make_case("grouped_attention",
                   {Array(f32, {1, 1, queries, 1}), Array(f32, keys), array_of(f32, values, keys)},
                   std::move(attributes));
}

TEST_CASE("causal 1 is aligned at the bottom right, and causal 2 at the top left") {
  const Values v{0, 2, 4, 6};
  CHECK(results(averaging(2, v, {})) == Values{3, 3});
  CHECK(results(averaging(2, v, {{"causal", 1}})) == Values{2, 3});
  CHECK(results(averaging(2, v, {{"causal", 2}})) == Values{0, 1});
  CHECK(results(averaging(3, {2, 4}, {{"causal", 1}})) == Values{0, 2, 3});
  CHECK(results(averaging(3, {2, 4}, {{"causal", 2}})) == Values{2, 3, 3});
}

TEST_CASE("a window counts the query's own key, and hides only earlier keys") {
  const Values v{0, 2, 4, 6};
  CHECK(results(averaging(4, v, {{"causal", 1}, {"window", 1}})) == v);
  CHECK(results(averaging(4, v, {{"causal", 1}, {"window", 2}})) == Values{0, 1, 3, 5});
  CHECK(results(averaging(4, v, {{"window", 1}})) == Values{3, 4, 5, 6});
}

TEST_CASE("lse is a natural logarithm of the capped scores, and infinite with no key") {
  const auto log_2 = static_cast<float>(std::log(2.0));
  const Case short_of_keys = averaging(3, {2, 4}, {{"causal", 1}});
  CHECK(results(short_of_keys, 1) == Values{-infinity, 0, log_2});
  CHECK(expected_of(short_of_keys, 1)[0].also == infinity);
  CHECK(results(averaging(1, {}, {})) == Values{0});

  const Array three = array_of(f32, {3}, Shape{1, 1, 1, 1});
  const Case capped =
      make_case("grouped_attention", {three, three, three}, {{"scale", 0.5}, {"softcap", 2}});
  CHECK(results(capped, 1) == Values{static_cast<float>(2 * std::tanh(2.25))});
}

TEST_CASE("neighbouring query heads share a group, and its gradient is their sum") {
  const Array q(f32, {1, 4, 1, 1}), k(f32, {1, 2, 1, 1}), v = array_of(f32, {5, 7}, k.shape());
  CHECK(results(make_case("grouped_attention", {q, k, v})) == Values{5, 5, 7, 7});
  const Array dy = array_of(f32, {1, 2, 4, 8}, q.shape());
  CHECK(results(make_case("grouped_attention_grad", {dy, q, k, v}), 2) == Values{3, 12});
}

TEST_CASE("a NaN stays in its own sequence, and a sequence with no keys gives zeros") {
  const Case c = make_case("varlen_attention",
                           {Array(f32, {3, 1, 1}), Array(f32, {3, 1, 1}),
                            array_of(f32, {not_a_number, 2, 4}, Shape{3, 1, 1}),
                            array_of(DType::i32, {0, 0, 1, 3}), array_of(DType::i32, {0, 1, 1, 3})},
                           {{"causal", 1}});
  CHECK(results(c) == Values{0, 2, 3});
  for (const Expected& expected : expected_of(c, 0)) CHECK_FALSE(expected.also);
}

TEST_CASE("paged attention follows the table, and ignores unused slots and entries") {
  const Shape cache{3, 2, 1, 1};
  const double nan = not_a_number;
  const Case c = make_case(
      "paged_attention",
      {Array(f32, {2, 1, 1}), array_of(f32, {0, nan, nan, nan, 0, 0}, cache),
       array_of(f32, {6, nan, nan, nan, 1, 2}, cache),
       array_of(DType::i32, {2, 0, 99, -1, 1, 99}, Shape{2, 3}), array_of(DType::i32, {3, 0})});
  CHECK(results(c) == Values{3, 0});
  for (const Expected& expected : expected_of(c, 0)) CHECK_FALSE(expected.also);
}

TEST_CASE("groups that do not divide the heads are refused") {
  for (const char* name : {"grouped_attention/f32/dense/1@shape0=1x3x1x4@shape1=1x2x1x4",
                           "varlen_attention/f32/dense/1@shape0=1x3x4@shape1=1x2x4",
                           "paged_attention/f32/dense/1@shape0=1x3x4@shape1=1x1x2x4"}) {
    CHECK(has(message_of<BadInput>([&] { spec_of(case_named(name)); }), "must divide H"));
  }
}

TEST_CASE("in bf16, a window one key too wide among thousands is outside the bound") {
  const Format& format = format_of(DType::bf16);
  // In `spread` the weights differ, so the extra key may have too little.
  for (const auto& [family, least] : {std::pair<std::string, int>("whole", 4), {"spread", 2}}) {
    int caught = 0;
    for (int seed = 0; seed < 4; ++seed) {
      Case c = generate(case_named("grouped_attention/bf16/" + family + "/" + std::to_string(seed) +
                                   "@causal=1@scale=0.125@softcap=0@window=4000"
                                   "@shape0=1x1x1x64@shape1=1x1x4096x64"));
      const std::vector<Expected> right = expected_of(c, 0);
      c.attributes["window"] = 4001;
      const std::vector<Expected> wide = expected_of(c, 0);
      int outside = 0;
      for (std::size_t d = 0; d < right.size(); ++d) {
        const double y = format.to_double(right[d].bits);
        outside +=
            std::abs(format.to_double(wide[d].bits) - y) > right[d].atol + format.ulp(y) ? 1 : 0;
      }
      caught += outside == 1 ? 1 : 0;
    }
    INFO(family);
    CHECK(caught >= least);
  }
}

}  // namespace
}  // namespace attention_test
}  // namespace opsweep::test::attention_test
