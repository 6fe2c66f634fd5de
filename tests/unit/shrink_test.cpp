#include "harness/shrink/shrink.hpp"

#include "harness/generate/generate.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::shrink_test {
namespace {

// Shrinks against a pretended kernel that fails where `fails` says so.
template <class Predicate>
Case shrunk(const std::string& name, Predicate fails, int attempts = 600) {
  const Case start = generate(case_named(name));
  REQUIRE(fails(start));
  const auto attempt = [&](const Case& c) {
    return fails(c) ? std::optional(Fault()) : std::nullopt;
  };
  return shrink({start, {}}, attempt, attempts).c;
}

TEST_CASE("a fault that needs nothing shrinks to one plain element of ones") {
  const Case c = shrunk("add/f32/wide/4@broadcast=1@nonblocking=1@strided=1@unaligned=1",
                        [](const Case&) { return true; });
  CHECK(c.spec().inputs == Shapes{{1}, {1}});
  CHECK(values_of(c.inputs[0]) == Values{1});
  CHECK(c.setup.layouts == std::vector<Layout>(3));
  CHECK_FALSE(c.setup.nonblocking_stream);
}

TEST_CASE("shrinking finds the least length of a fault that halving would lose") {
  const auto length = [](const std::string& shape, auto fails) {
    return shrunk("add/f32/dense/1@shape0=" + shape,
                  [&](const Case& c) { return fails(c.inputs[0].size()); })
        .inputs[0]
        .shape();
  };
  CHECK(length("7x48", [](std::int64_t n) { return n % 16 == 0; }) == Shape{16});
  CHECK(length("1001", [](std::int64_t n) { return n > 32 && n % 2 == 1; }) == Shape{33});
  CHECK(length("3000", [](std::int64_t n) { return n > 1000; }) == Shape{1001});
}

TEST_CASE("shrinking keeps the layout, the broadcast or the value that a fault needs") {
  const Case offset = shrunk("add/f32/dense/1@strided=1@unaligned=1", [](const Case& c) {
    return c.setup.layouts[0].offset + c.setup.layouts[1].offset + c.setup.layouts[2].offset > 0;
  });
  CHECK(std::count(offset.setup.layouts.begin(), offset.setup.layouts.end(), Layout{.offset = 1}) ==
        1);
  CHECK(std::count(offset.setup.layouts.begin(), offset.setup.layouts.end(), Layout{}) == 2);

  const Case sum = shrunk("mul_grad/f32/dense/1@shape0=9x40@shape2=40",
                          [](const Case& c) { return c.inputs[2].size() < c.inputs[0].size(); });
  CHECK(sum.spec().largest_tensor() == 2);

  const Case nan = shrunk("add/f32/special/1@shape0=23", [](const Case& c) {
    const Values a = values_of(c.inputs[0]);
    return std::any_of(a.begin(), a.end(), [](double x) { return std::isnan(x); });
  });
  REQUIRE(nan.inputs[0].size() == 1);
  CHECK(values_of(nan.inputs[1]) == Values{1});
}

TEST_CASE("shrinking stops at its limit of attempts") {
  int calls = 0;
  shrunk(
      "add/f32/dense/1@shape0=4096",
      [&](const Case& c) { return ++calls > 0 && c.inputs[0].size() > 4000; }, 5);
  CHECK(calls == 1 + 5);
}

}  // namespace
}  // namespace opsweep::test::shrink_test
