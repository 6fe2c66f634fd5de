// Floor and mod at their edges, and the binary gradients that have no answer.
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::quotients_test {
namespace {

double result(const std::string& op, DType dtype, const Values& inputs, int output = 0) {
  return format_of(dtype).to_double(expected_of(case_of(op, dtype, inputs), output)[0].bits);
}

TEST_CASE("the references give every row of mod_edges.csv") {
  const auto rows = mod_edges();
  REQUIRE(rows.size() == 80);
  for (const Values& row : rows) {
    INFO(row[0] << ", " << row[1]);
    CHECK(identical(result("mod", DType::f32, {row[0], row[1]}), row[2]));
    CHECK(identical(result("fmod", DType::f32, {row[0], row[1]}), row[3]));
    CHECK(identical(result("floor_divide", DType::f32, {row[0], row[1]}), row[4]));
    const double quotient = std::abs(row[0] / row[1]);
    if (quotient != 0 && (quotient < 0x1p-125 || quotient > 0x1p126)) continue;
    CHECK(result("mod_grad", DType::f32, {-1, row[0], row[1]}, 1) == row[4]);
    CHECK(result("fmod_grad", DType::f32, {-1, row[0], row[1]}, 1) == row[5]);
  }
}

TEST_CASE("the special values of floor and mod hold in every floating dtype") {
  constexpr double nan = not_a_number;
  constexpr double inf = infinity;
  constexpr double tiny = 0x1p-24;
  // a, b, mod, fmod, floor_divide
  const std::vector<Values> rows{
      {nan, 1, nan, nan, nan},   {1, nan, nan, nan, nan},   {1, 0, nan, nan, inf},
      {1, -0.0, nan, nan, -inf}, {0, 0, nan, nan, nan},     {inf, 2, nan, nan, inf},
      {-inf, 2, nan, nan, -inf}, {inf, inf, nan, nan, nan}, {3, inf, 3, 3, 0},
      {-3, -inf, -3, -3, 0},     {-3, inf, inf, -3, -1},    {3, -inf, -inf, 3, -1},
      {-1, 1, 0, -0.0, -1},      {1, -1, -0.0, 0, -1},      {-0.0, 1, 0, -0.0, -0.0},
      {0, -inf, -0.0, 0, -0.0}};
  for (const DType dtype : floats) {
    for (const Values& row : rows) {
      INFO(name_of(dtype) << ": " << row[0] << ", " << row[1]);
      CHECK(identical(result("mod", dtype, {row[0], row[1]}), row[2]));
      CHECK(identical(result("fmod", dtype, {row[0], row[1]}), row[3]));
      CHECK(identical(result("floor_divide", dtype, {row[0], row[1]}), row[4]));
    }
    const double small = dtype == DType::f16 ? tiny : format_of(dtype).round(1e-20);
    CHECK(result("mod", dtype, {-small, 1}) == 1);
    CHECK(result("fmod", dtype, {-small, 1}) == -small);
    CHECK(result("floor_divide", dtype, {-small, 1}) == -1);
  }
}

TEST_CASE("the least integer over -1 wraps, and a zero divisor is not judged") {
  for (const DType dtype : {DType::i32, DType::i64}) {
    const Format& format = format_of(dtype);
    const auto least = static_cast<double>(format.to_integer(format.sign_bit()));
    CHECK(expected_of(case_of("mod", dtype, {least, -1}), 0)[0].bits == 0);
    CHECK(expected_of(case_of("fmod", dtype, {least, -1}), 0)[0].bits == 0);
    CHECK(expected_of(case_of("floor_divide", dtype, {least, -1}), 0)[0].bits == format.sign_bit());
    for (const char* op : {"mod", "fmod", "floor_divide"}) {
      CHECK_FALSE(expected_of(case_of(op, dtype, {5, 0}), 0)[0].judged);
    }
  }
}

TEST_CASE("a gradient is not judged where a correct kernel has no answer") {
  const auto judged = [](const std::string& op, const Values& inputs) {
    return expected_of(case_of(op, DType::f32, inputs), 1)[0].judged;
  };
  CHECK(judged("mod_grad", {1, 1e30, 1e-5}));
  CHECK_FALSE(judged("mod_grad", {1, 1e30, 1e-30}));
  CHECK_FALSE(judged("mod_grad", {1, -1e-30, 1e30}));
  CHECK_FALSE(judged("mod_grad", {1, 1, 0}));
  CHECK_FALSE(judged("mul_grad", {1, infinity, 2}));
  CHECK(judged("div_grad", {1, 1e18, 1e18}));
  CHECK_FALSE(judged("div_grad", {1, 1e20, 1e20}));
  CHECK_FALSE(judged("pow_grad", {1, -2, 0.5}));
}

}  // namespace
}  // namespace opsweep::test::quotients_test
