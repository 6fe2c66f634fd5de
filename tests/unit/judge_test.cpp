#include "harness/judge/judge.hpp"

#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::judge_test {
namespace {

constexpr double step_a = 0x1.a6d102p-1;  // step_a / step_b = 150.9999969
constexpr double step_b = 0x1.6669f8p-8;

std::string causes(const Case& c, const Arrays& got, const Accuracy& accuracy = {},
                   const PoisonEvidence& poison = {}) {
  std::string text;
  for (const Fault& fault : judge(c, got, accuracy, poison).faults) text += name_of(fault.cause);
  return text.empty() ? "pass" : text;
}

std::string verdict(const std::string& op, const Values& inputs, const Values& got,
                    const Accuracy& accuracy = {}, DType dtype = DType::f32) {
  Arrays outputs;
  for (const double value : got) outputs.push_back(array_of(dtype, {value}));
  return causes(case_of(op, dtype, inputs), outputs, accuracy);
}

template <class Value, class Member>
Accuracy with(Member Accuracy::*member, Value value, Accuracy accuracy = {}) {
  accuracy.*member = value;
  return accuracy;
}

Accuracy within(double rtol, double atol) {
  return with(&Accuracy::tolerance, Tolerance{rtol, atol});
}

TEST_CASE("special values are decided before any distance") {
  const Accuracy anything = within(1e30, 1e300);
  CHECK(verdict("add", {1, 1}, {not_a_number}, anything) == "special_value");
  CHECK(verdict("add", {not_a_number, 1}, {1}, anything) == "special_value");
  CHECK(verdict("add", {not_a_number, 1}, {not_a_number}) == "pass");
  CHECK(verdict("add", {infinity, 1}, {0x1.fffffep127}, anything) == "special_value");
  CHECK(verdict("add", {infinity, 1}, {-infinity}, anything) == "special_value");
  CHECK(verdict("add", {1, 1}, {infinity}, anything) == "special_value");
  CHECK(verdict("add", {1, 1}, {infinity}, within(1e-3, 1e-3)) == "special_value");
}

TEST_CASE("an infinity and the largest number pass for each other only where the bound reaches") {
  constexpr double largest = 0x1.fffffep127;
  const Accuracy one_ulp = with(&Accuracy::ulps, 1.0);
  CHECK(verdict("add", {largest, 0x1p103}, {infinity}) == "pass");
  CHECK(verdict("add", {largest, 0x1p103}, {largest}) == "special_value");
  CHECK(verdict("add", {largest, 0x1p103}, {largest}, one_ulp) == "pass");
  CHECK(verdict("add", {largest, 0}, {infinity}) == "special_value");
  CHECK(verdict("add", {largest, 0}, {infinity}, one_ulp) == "pass");
  CHECK(verdict("add", {largest, largest}, {largest}, one_ulp) == "special_value");
  CHECK(verdict("pow", {10, 60}, {largest}) == "special_value");
  CHECK(verdict("pow", {10, 600}, {largest}) == "special_value");
}

TEST_CASE("a zero's sign counts only where the operator defines it") {
  CHECK(verdict("mod", {-1, 1}, {-0.0}, within(1, 1)) == "special_value");
  CHECK(verdict("mod", {-1, 1}, {-0.0}, with(&Accuracy::any_zero_sign, true)) == "pass");
  CHECK(verdict("maximum", {0, -0.0}, {-0.0}) == "pass");
  CHECK(verdict("maximum", {0, -1}, {-0.0}) == "special_value");
  CHECK(verdict("mod_grad", {1, 1, 2}, {1, 0}) == "pass");
  CHECK(verdict("mod_grad", {1, 1, 2}, {1, -0.0}) == "pass");
}

TEST_CASE("where libraries differ on floor_divide, both answers pass and no third") {
  CHECK(verdict("floor_divide", {infinity, 2}, {not_a_number}) == "pass");
  CHECK(verdict("floor_divide", {infinity, 2}, {infinity}) == "pass");
  CHECK(verdict("floor_divide", {infinity, 2}, {-infinity}) == "special_value");
  CHECK(verdict("floor_divide", {-3, infinity}, {-0.0}) == "pass");
  CHECK(verdict("floor_divide", {-3, infinity}, {0}) == "special_value");
}

TEST_CASE("a step is found whatever the tolerance, and only .either_step() waives it") {
  const Values inputs{1, step_a, step_b};
  const Accuracy either = with(&Accuracy::either_step, true);
  CHECK(verdict("mod_grad", inputs, {1, -150}) == "pass");
  CHECK(verdict("mod_grad", inputs, {1, -151}) == "wrong_step");
  CHECK(verdict("mod_grad", inputs, {1, -151}, within(0.1, 10)) == "wrong_step");
  CHECK(verdict("mod_grad", inputs, {1, -151}, with(&Accuracy::ulps, 1e6)) == "wrong_step");
  CHECK(verdict("mod_grad", inputs, {1, -151}, either) == "pass");
  CHECK(verdict("mod_grad", inputs, {1, -150.5}, either) == "wrong_value");
  CHECK(verdict("mod_grad", inputs, {1, -149}) == "wrong_value");
  CHECK(verdict("fmod_grad", {1, -step_a, step_b}, {1, 151}) == "wrong_step");
  CHECK(verdict("mod", {step_a, step_b}, {-0x1.2p-26}) == "wrong_step");
  CHECK(verdict("floor_divide", {-step_a, step_b}, {-152}) == "wrong_step");
  CHECK(verdict("floor_divide", {-step_a, step_b}, {-150}) == "wrong_value");
  CHECK(verdict("floor_divide", {6, 3}, {1}) == "wrong_step");
  CHECK(verdict("floor_divide", {-6, 3}, {-3}) == "wrong_step");
  CHECK(verdict("floor_divide", {7, 2}, {4}) == "wrong_value");
  CHECK(verdict("floor_divide", {0, 2}, {-1}) == "wrong_value");
}

TEST_CASE("past the exact range a quotient may be off by one or by 2 ULP") {
  const Accuracy exact = with(&Accuracy::exact_quotient, true);
  CHECK(verdict("floor_divide", {0x1p21 - 1, 1}, {0x1p21 - 2}) == "wrong_step");
  CHECK(verdict("floor_divide", {0x1p21 + 1, 1}, {0x1p21}) == "pass");
  CHECK(verdict("floor_divide", {0x1p21 + 2, 1}, {0x1p21}) == "wrong_value");
  CHECK(verdict("floor_divide", {0x1p21 + 1, 1}, {0x1p21}, exact) == "wrong_step");
  CHECK(verdict("floor_divide", {0x1.8p30, 1}, {0x1.8p30 + 256}, exact) == "pass");
  CHECK(verdict("floor_divide", {0x1.8p30, 1}, {0x1.8p30 + 384}, exact) == "wrong_value");
  CHECK(verdict("floor_divide", {2047, 1}, {2046}, {}, DType::f16) == "wrong_step");
}

TEST_CASE("ULPs count from the correctly rounded result, and a tolerance from the exact one") {
  CHECK(verdict("add", {1.5, 0x1p-24}, {1.5}) == "pass");
  CHECK(verdict("add", {1.5, 0x1p-24}, {1.5 + 0x1p-23}) == "wrong_value");
  CHECK(verdict("add", {1.5, 0}, {1.5 + 0x2p-23}, with(&Accuracy::ulps, 2.0)) == "pass");
  CHECK(verdict("add", {1.5, 0}, {1.5 + 0x3p-23}, with(&Accuracy::ulps, 2.0)) == "wrong_value");
  CHECK(verdict("pow", {1.5, 1}, {1.5 + 0x4p-23}) == "pass");
  CHECK(verdict("pow", {1.5, 1}, {1.5 + 0x5p-23}) == "wrong_value");
  CHECK(verdict("add", {1, 1}, {2.5}, within(0.125, 0.25)) == "pass");
  CHECK(verdict("add", {1, 1}, {2.5}, within(0.125, 0.24)) == "wrong_value");
  CHECK(verdict("add", {0x1p-1074, 0}, {0x1p-1073}, {}, DType::f64) == "wrong_value");
  CHECK(verdict("add", {1e6, 1}, {1e6}, within(1, 1), DType::i32) == "wrong_value");
}

TEST_CASE("a kernel that flushes is held to the operands as they are or flushed, and no third") {
  const Accuracy flushes = with(&Accuracy::flushes_subnormals, true);
  CHECK(verdict("mul", {0x1p-130, 0x1p100}, {0}) == "wrong_value");
  CHECK(verdict("mul", {0x1p-130, 0x1p100}, {0}, flushes) == "pass");
  CHECK(verdict("mul", {0x1p-130, 0x1p100}, {0x1p-30}, flushes) == "pass");
  CHECK(verdict("mul", {0x1p-130, 0x1p100}, {1}, flushes) == "wrong_value");
  // The remainder that tells on which side of the step this lies is subnormal.
  const Values step{0x1.3e53dcp-97, 0x1.9ad7bp-116};
  CHECK(verdict("floor_divide", step, {406227}) == "wrong_step");
  CHECK(verdict("floor_divide", step, {406227}, flushes) == "pass");
}

TEST_CASE("correct kernels that lesser tests failed, pass") {
  // pytorch 121224: in double, -48.4 / 1.1 lies on the other side of the step.
  CHECK(verdict("floor_divide", {-48.4, 1.1}, {-45}) == "pass");
  CHECK(verdict("floor_divide", {-48.4, 1.1}, {-44}, {}, DType::f64) == "pass");
  // sglang 35795: a tolerance below half a bf16 ULP of the result.
  CHECK(verdict("add", {256, 0.75}, {256}, within(0, 1e-2), DType::bf16) == "pass");
  CHECK(verdict("add", {256, 0.75}, {258}, within(0, 1e-2), DType::bf16) == "wrong_value");
}

TEST_CASE("results say what tolerance would have passed") {
  const Case c = case_of("mul", DType::f32, {2, 4});
  const ErrorSummary errors = judge(c, {array_of(DType::f32, {8.5})}, within(0, 1)).errors;
  CHECK(errors.atol_needed == 0.5);
  CHECK(errors.rtol_needed == 0.0625);
  CHECK(errors.max_bound_fraction == 0.5);
  CHECK(errors.max_ulps == 0x1p19);
}

// db of add_grad is the sum of these.
std::string sum_verdict(const Values& terms, double got, const Accuracy& accuracy = {},
                        DType dtype = DType::f32) {
  const Array dy = array_of(dtype, terms);
  const Case c = make_case("add_grad", {dy, dy, array_of(dtype, {1})});
  return causes(c, {dy, array_of(dtype, {got})}, accuracy);
}

TEST_CASE("a sum may be added in any order, but a sum of whole numbers is exact") {
  Values terms(1000, 0x1p-24);
  terms[0] = 1;
  CHECK(sum_verdict(terms, 1) == "pass");
  CHECK(sum_verdict(terms, 1 - 1e-5) == "wrong_value");
  CHECK(sum_verdict(terms, 1, with(&Accuracy::depth, [](std::int64_t) { return 10; })) ==
        "wrong_value");
  CHECK(sum_verdict(Values(100'000, 1), 100'000) == "pass");
  CHECK(sum_verdict(Values(100'000, 1), 99'999) == "wrong_value");
  CHECK(sum_verdict({1e-40, 1e-40}, 0) == "pass");
  CHECK(sum_verdict({1, 0x1p24, 1}, 0x1p24) == "pass");
  CHECK(sum_verdict({1, 0x1p53, 1}, 0x1p53, {}, DType::f64) == "pass");
}

TEST_CASE("a step inside a broadcast sum is still a step") {
  const Array dy = array_of(DType::f32, {1, 1, 1});
  const Case c = make_case("mod_grad", {dy, array_of(DType::f32, {step_a, step_a, 0.01}),
                                        array_of(DType::f32, {step_b})});
  const auto given = [&](double db, const Accuracy& accuracy) {
    return causes(c, {dy, array_of(DType::f32, {db})}, accuracy);
  };
  CHECK(given(-301, {}) == "pass");
  CHECK(given(-303, {}) == "wrong_step");
  CHECK(given(-302, with(&Accuracy::either_step, true)) == "pass");
  CHECK(given(-304, with(&Accuracy::either_step, true)) == "wrong_value");
}

TEST_CASE("an output is unwritten only if a second run does not give the first poison again") {
  const Case c = case_of("add", DType::f32, {not_a_number, 1});
  Arrays first{Array(DType::f32, {1})};
  first[0].set(0, 0x7ffa5a5a);
  const Arrays kept{array_of(DType::f32, {7})};
  CHECK(judge(c, first, {}, {{0x7ffa5a5a}}).saw_poison);
  CHECK(causes(c, first, {}, {{0x7ffa5a5a}, &kept, {kept[0][0]}}) == "unwritten_output");
  CHECK(causes(c, first, {}, {{0x7ffa5a5a}, &first, {kept[0][0]}}) == "pass");
  const Arrays written{array_of(DType::f32, {not_a_number})};
  CHECK(causes(c, first, {}, {{0x7ffa5a5a}, &written, {kept[0][0]}}) == "unwritten_output");
}

}  // namespace
}  // namespace opsweep::test::judge_test
