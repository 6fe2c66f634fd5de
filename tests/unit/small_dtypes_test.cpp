// The 8-bit floats, the unsigned integers and bool: their numbers, verdicts and input families.
#include "harness/execute/device_buffer.hpp"
#include "harness/generate/generate.hpp"
#include "harness/judge/element.hpp"
#include "harness/judge/judge.hpp"
#include "reference/bound/expectation.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/oracle.hpp"

namespace opsweep::test::small_dtypes_test {
namespace {

constexpr DType e4m3 = DType::e4m3, e5m2 = DType::e5m2, e8m0 = DType::e8m0;

std::string first_cause(const Judgement& judgement) {
  return judgement.faults.empty() ? "pass" : std::string(name_of(judgement.faults[0].cause));
}

Case cast_of(const char* op, DType to, double x) {
  return make_case(op, {array_of(DType::f32, {x})}, {}, DTypes(DType::f32, to));
}

// The numbers of the dtype that pass for a result which is `value`, give or take `error`.
Values passing(DType dtype, double value, double error) {
  const Format& format = format_of(dtype);
  const Accuracy accuracy;
  const reference::Arithmetic arithmetic(format_of(DType::f32), accuracy);
  const Expected expected = reference::expect_bounded<double>({value, error, &arithmetic}, format);
  std::set<double> passed;
  for (Bits bits = 0; bits < 256; ++bits) {
    const double x = format.to_double(bits);
    if (!rule_on(expected, bits, format, accuracy).cause) passed.insert(std::isnan(x) ? -1 : x);
  }
  return {passed.begin(), passed.end()};
}

TEST_CASE("rounding to an 8-bit float agrees with MPFR at and beside every number and every tie") {
  for (const DType dtype : {e4m3, e5m2, e8m0}) {
    const Format& format = format_of(dtype);
    int wrong = 0;
    for (Bits bits = 0; bits < format.infinity_bits(); ++bits) {
      const double number = format.to_double(bits);
      wrong += format.from_double(std::stod(decimal(dtype, bits))) == bits ? 0 : 1;
      for (const double at : {number, number / 4, 4 * number, number + format.ulp(number) / 2}) {
        for (const double x : {at, -at, std::nextafter(at, 0), std::nextafter(at, infinity)})
          wrong += identical(format.round(x), Big(x).rounded(format)) ? 0 : 1;
      }
    }
    CHECK(wrong == 0);
  }
  CHECK(format_of(e4m3).max() == 448);
  CHECK(format_of(e5m2).max() == 57344);
  CHECK(decimal(e4m3, 0x2a) == "0.3125");
}

TEST_CASE("cast overflows where cast_saturate gives the largest number") {
  const auto verdict = [](const char* op, DType to, double x, double got) {
    return first_cause(judge(cast_of(op, to, x), {array_of(to, {got})}, {}));
  };
  CHECK(verdict("cast", e4m3, 464, 448) == "pass");
  CHECK(verdict("cast", e4m3, 464, not_a_number) == "special_value");
  CHECK(verdict("cast", e4m3, -465, not_a_number) == "pass");
  CHECK(verdict("cast", e4m3, 465, 448) == "special_value");
  CHECK(verdict("cast", e4m3, infinity, 448) == "special_value");
  CHECK(verdict("cast", e5m2, 61440, infinity) == "pass");
  CHECK(verdict("cast", e8m0, 3, 4) == "pass");
  CHECK(verdict("cast", e8m0, 3, 2) == "wrong_value");
  CHECK(verdict("cast", e8m0, -2, not_a_number) == "pass");
  CHECK(verdict("cast", e8m0, -2, 2) == "pass");
  CHECK(verdict("cast", e8m0, -2, 1) == "special_value");
  CHECK(verdict("cast_saturate", e4m3, -infinity, -448) == "pass");
  CHECK(verdict("cast_saturate", e4m3, 465, not_a_number) == "special_value");
  CHECK(verdict("cast_saturate", e4m3, 465, 240) == "wrong_value");
  CHECK(verdict("cast_saturate", e4m3, not_a_number, 448) == "special_value");
  CHECK(verdict("cast_saturate", e5m2, 1e9, infinity) == "special_value");
}

TEST_CASE("an 8-bit float passes only if a value within the bound rounds to it") {
  constexpr double nan = -1;
  CHECK(passing(e4m3, 15.9, 1e-5) == Values{16});
  CHECK(passing(e4m3, 15.5, 1e-5) == Values{15, 16});
  CHECK(passing(e4m3, 17, 0) == Values{16});
  CHECK(passing(e4m3, 17.001, 1e-5) == Values{18});
  CHECK(passing(e4m3, 463, 1e-5) == Values{448});
  CHECK(passing(e4m3, 464, 1e-5) == Values{nan, 448});
  CHECK(passing(e4m3, 1e6, 1) == Values{nan, 448});
  CHECK(passing(e5m2, 1e6, 1) == Values{57344, infinity});
  CHECK(passing(e8m0, 0.8, 1e-5) == Values{1});
  CHECK(passing(e8m0, 0.75, 1e-5) == Values{0.5, 1});
}

TEST_CASE("a byte that equals the poison is unwritten only if the second poison stays too") {
  const Format& format = format_of(e4m3);
  for (int pattern = 0; pattern < poison_patterns; ++pattern) {
    const Bits first = poison_bits(format, pattern);
    const Bits second = poison_bits(format, (pattern + 1) % poison_patterns);
    const auto verdict = [&](double x, Bits again) {
      Arrays got{Array(e4m3, {1})}, rerun = got;
      got[0].set(0, first);
      rerun[0].set(0, again);
      return first_cause(judge(cast_of("cast", e4m3, x), got, {}, {{first}, &rerun, {second}}));
    };
    CHECK(verdict(format.to_double(first), first) == "pass");
    CHECK(verdict(1, second) == "unwritten_output");
    CHECK(verdict(1, first) == (pattern == 0 ? "special_value" : "wrong_value"));
  }
}

TEST_CASE("families give valid elements in each small dtype, and NaN only where they aim to") {
  const auto op = reference::user_operator(
      "f(a[...,N] e4m3, b[...,N] e8m0, c[...,N] e5m2, d[N] bool, e[N] u32) -> y[...,N]", "iiiiio",
      "mine.cu:1", {});
  for (const Family& family : op->families) {
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      CaseName name;
      name.op = op.get();
      name.family = family.name;
      name.seed = seed;
      name.overrides.shapes[0] = {6, 40};
      const Case c = generate(name);
      INFO(name.text());
      CHECK(std::ranges::max(values_of(c.inputs[3])) <= 1);
      CHECK((std::ranges::max(values_of(c.inputs[4])) < 0x1p16) == (family.name != "full_width"));
      if (family.name.starts_with("nan") || family.name.starts_with("nonfinite")) continue;
      for (const Array& input : c.inputs)
        CHECK(std::ranges::none_of(values_of(input), [](double x) { return std::isnan(x); }));
    }
  }
}

TEST_CASE("cast's families aim at the ties, the overflow and the subnormals of the output") {
  const auto has_value = [](const std::string& family, double wanted) {
    const Case c = generate(case_named("cast/f32-e4m3/" + family + "/1@shape0=8000"));
    return std::ranges::count(values_of(c.inputs[0]), wanted) > 0;
  };
  CHECK(has_value("near_step", 1.0625));
  CHECK(has_value("near_step", 1.0625 + 0x1p-23));
  CHECK(has_value("threshold", 464));
  CHECK(has_value("threshold", -464 - 0x1p-15));
  CHECK(has_value("subnormal", 0x1p-10));
}

}  // namespace
}  // namespace opsweep::test::small_dtypes_test
