// How coverage and sizes add up, and what the guided search infers from a few comparisons.
#include "reports/coverage.hpp"

#include <bit>

#include "harness/generate/guided_model.hpp"
#include "reports/sizes.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::coverage_test {
namespace {

using guided::Model;

// From the sizes that the search probes.
std::optional<Model> fitted(std::int64_t (*operand)(std::int64_t), std::int64_t constant) {
  std::vector<guided::Observation> seen;
  for (const std::int64_t n : {13, 163, 14, 16419})
    seen.push_back({static_cast<double>(n), {0, operand(n), constant, 4}});
  return Model::fit(seen);
}

TEST_CASE("a line that any run reached is reached, in whichever order they are added") {
  const Coverage one{{{"b.cu", {1}, {2, 3, 9}}, {"a.cu", {}, {5}}}, {"narrow"}, {"wide", "huge"}};
  const Coverage other{{{"b.cu", {7, 3}, {1, 2, 8}}}, {"wide"}, {"narrow"}};
  for (const auto& [first, second] : {std::pair(one, other), std::pair(other, one)}) {
    Coverage all;
    all.add(first);
    all.add(second);
    CHECK(coverage_text(all) == "3 of 7 lines of device code ran");
    CHECK(all.unreached() == std::vector<std::string>{"a.cu:5", "b.cu:2", "b.cu:8", "b.cu:9"});
    CHECK(unreached_text(all, 9) == "a.cu:5, b.cu:2, 8-9");
    CHECK(unreached_text(all, 1) == "a.cu:5 and 3 more lines");
    CHECK(never_launched_text(all, 9) == "huge");
  }
}

TEST_CASE("sizes of different ranks are matched from the last axis") {
  const TestedSizes vector{{{"x", {0}, {900}}}, {900, {{900}}, "a"}};
  const TestedSizes matrix{{{"x", {3, 5}, {3, 400}}}, {1200, {{3, 400}}, "b"}};
  for (auto [all, more] : {std::pair(vector, matrix), std::pair(matrix, vector)}) {
    all.add(more);
    CHECK(sizes_text(all) == "x[3, 0-900]; largest x[3,400]");
  }
}

TEST_CASE("a model follows a product, a remainder and a rotation exactly") {
  const Model bytes = fitted([](std::int64_t n) { return 4 * n + 8; }, 4944).value();
  CHECK(bytes.roots().at(0) == 1234);

  const Model remainder = fitted([](std::int64_t n) { return (n + 5) % 48; }, 0).value();
  // These four sizes leave the same remainders by 48 as they could by 144.
  CHECK(remainder.period() == 144);
  CHECK(remainder.at(139).left == 0);
  CHECK(remainder.at(140).left == 1);

  const auto rotation = [](std::int64_t n) -> std::int64_t {
    return static_cast<std::int32_t>(std::rotr(static_cast<std::uint32_t>(n - 40), 3));
  };
  CHECK(fitted(rotation, 7).value().roots().at(0) == 96);
  // One side of a switch may be seen only twice.
  const Model from_two =
      Model::fit({{163, {0, rotation(163), 7, 4}}, {16419, {0, rotation(16419), 7, 4}}}).value();
  CHECK(from_two.roots().at(0) == 96);
}

TEST_CASE("a model of a rounded quotient is near, and noise or a constant has none") {
  const Model quotient = fitted([](std::int64_t n) { return n / 256; }, 5).value();
  CHECK_FALSE(quotient.is_exact());
  CHECK(std::llround(quotient.roots().at(0)) / 256 == 5);
  CHECK_FALSE(fitted([](std::int64_t /*n*/) -> std::int64_t { return 2; }, 5));
  CHECK_FALSE(fitted([](std::int64_t n) { return n * n * n % 1009; }, 5));
}

}  // namespace
}  // namespace opsweep::test::coverage_test
