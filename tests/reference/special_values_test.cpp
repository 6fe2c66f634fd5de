// Limits, NaN, ties and empty sums, as tables that depend on no oracle.
#include "tests/reference/samples.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::special_values_test {
namespace {

constexpr double nan = not_a_number;
constexpr double inf = infinity;

// The right answers for an output are these, rounded to its dtype, and all are judged.
void check_output(const Case& c, const Values& wanted, int output = 0) {
  const Format& format = c.spec().format(c.inputs.size() + output);
  const auto expected = expected_once(c, output);
  REQUIRE(expected.size() == wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double value = format.value(expected[i].bits);
    const double right = format.is_float() ? format.round(wanted[i]) : wanted[i];
    INFO(c.op->name << " in " << name_of(c.dtype) << ", element " << i << ": " << value);
    CHECK(expected[i].judged);
    CHECK((identical(value, right) || (expected[i].any_zero_sign && value == right)));
  }
}

TEST_CASE("the unary functions and activations have their limits at the infinities, and keep NaN") {
  // At -inf, -0 and +inf.
  const std::map<std::string, Values> limits{
      {"exp", {0, 1, inf}},       {"expm1", {-1, -0.0, inf}},
      {"log", {nan, -inf, inf}},  {"log1p", {nan, -0.0, inf}},
      {"sqrt", {nan, -0.0, inf}}, {"rsqrt", {nan, -inf, 0}},
      {"sin", {nan, -0.0, nan}},  {"cos", {nan, 1, nan}},
      {"erf", {-1, -0.0, 1}},     {"tanh", {-1, -0.0, 1}},
      {"relu", {0, 0, inf}},      {"elu", {-1, 0, inf}},
      {"sigmoid", {0, 0.5, 1}},   {"softplus", {0, 0x1.62e42fefa39efp-1, inf}},
      {"silu", {0, 0, inf}},      {"gelu", {0, 0, inf}},
      {"gelu_tanh", {0, 0, inf}}};
  for (const DType dtype : floats) {
    for (const auto& [op, at] : limits) {
      check_output(make_case(op, {array_of(dtype, {-inf, -0.0, inf, nan})}),
                   {at[0], at[1], at[2], nan});
    }
    for (const char* op : {"silu", "gelu", "gelu_tanh"}) {
      CHECK(std::isnan(expected_of(case_of(op, dtype, {-inf}), 0)[0].also.value_or(0)));
    }
    check_output(case_of("relu_grad", dtype, {3, 0}), {0});
    check_output(case_of("elu_grad", dtype, {3, 0}), {3});
  }
}

TEST_CASE("a result too small for any number type keeps its sign when it is settled") {
  const Accuracy accuracy;
  for (const DType dtype : floats) {
    const Format& format = format_of(dtype);
    const auto settled = [&](const std::string& op, const Values& operands) {
      const Case c = case_of(op, dtype, operands);
      return format.to_double(c.op->reference(c, 0, accuracy)
                                  ->recompute(0)
                                  .value_or(Expected{.bits = 1, .also = {}})
                                  .bits);
    };
    CHECK(identical(settled("exp", {-20000}), 0.0));
    CHECK(identical(settled("pow", {0.5, 20000}), 0.0));
    CHECK(identical(settled("pow", {-std::max(format.min_normal(), 0x1p-126), 255}), -0.0));
  }
}

TEST_CASE("-inf has no weight in a softmax, and NaN takes the row") {
  for (const DType dtype : floats) {
    const Array x = array_of(dtype, {-inf, 7, -inf, 2, -inf, 2, 1, nan, 3}, Shape{3, 3});
    const double log_two = 0x1.62e42fefa39efp-1;
    check_output(make_case("softmax", {x}), {0, 1, 0, 0.5, 0, 0.5, nan, nan, nan});
    check_output(make_case("log_softmax", {x}),
                 {-inf, 0, -inf, -log_two, -inf, -log_two, nan, nan, nan});
    check_output(make_case("logsumexp", {x}), {7, 2 + log_two, nan});
    check_output(
        make_case("log_softmax_grad", {array_of(dtype, {1, 2}), array_of(dtype, {-inf, 0})}),
        {1, -1});
    check_output(make_case("cross_entropy_grad",
                           {array_of(dtype, {2}, Shape{}),
                            array_of(dtype, {-inf, 2, 2}, Shape{1, 3}), array_of(DType::i64, {1})}),
                 {0, -1, 1});
    for (const char* op : {"softmax", "log_softmax", "logsumexp"}) {
      CHECK_FALSE(expected_of(make_case(op, {array_of(dtype, {-inf, -inf})}), 0)[0].judged);
      CHECK_FALSE(expected_of(make_case(op, {array_of(dtype, {1, inf})}), 0)[0].judged);
    }
  }
}

TEST_CASE("NaN wins a maximum, and otherwise the first of ties does") {
  const Attributes window{{"kernel_h", 2}, {"kernel_w", 2}, {"stride_h", 2}, {"stride_w", 2}};
  for (const DType dtype : floats) {
    const Values rows{inf, nan, 1, nan, 1, 5, 5, 2, -inf, -inf, -inf, -inf};
    const Array x = array_of(dtype, rows, Shape{3, 4});
    check_output(make_case("reduce_max", {x}), {nan, 5, -inf});
    check_output(make_case("argmax", {x}), {1, 1, 0});
    check_output(make_case("argmax", {array_of(dtype, {-0.0, 0})}), {0});
    check_output(make_case("max_pool2d", {array_of(dtype, rows, Shape{1, 3, 2, 2})}, window),
                 {nan, 5, -inf});
    const Shape square{1, 1, 2, 2};
    check_output(
        make_case("max_pool2d_grad",
                  {array_of(dtype, {3}, Shape{1, 1, 1, 1}), array_of(dtype, {1, 5, 5, 5}, square)},
                  window),
        {0, 3, 0, 0});

    Attributes padded = window;
    padded.insert({{"pad_h", 1}, {"pad_w", 1}});
    check_output(make_case("max_pool2d", {array_of(dtype, {-1, -2, -3, -4}, square)}, padded),
                 {-1, -2, -3, -4});
    for (const char* op : {"maximum", "minimum"}) {
      check_output(make_case(op, {array_of(dtype, {nan, 1}), array_of(dtype, {1, nan})}),
                   {nan, nan});
    }
    const Array scores = array_of(dtype, {5, 5, 1, 5, 5, 1}, Shape{2, 3});
    check_output(make_case("accuracy", {scores, array_of(DType::i64, {1, 2})}), {0.5});
  }
}

TEST_CASE("topk follows a kernel's order of ties, but takes no index twice") {
  const Case c = make_case("topk", {array_of(DType::f32, {5, 1, 5, 7})}, {{"k", 3}});
  check_output(c, {7, 5, 5}, 0);
  const auto indices = [&](const Values& got) {
    const Array array = array_of(DType::i64, got);
    const Accuracy accuracy;
    Values right(got.size());
    c.op->reference(c, 1, accuracy)
        ->expect(
            [&](std::int64_t index, std::span<const Expected> some) {
              for (const Expected& expected : some)
                right.at(index++) = static_cast<double>(expected.bits);
            },
            &array);
    return right;
  };
  CHECK(indices({3, 0, 2}) == Values{3, 0, 2});
  CHECK(indices({3, 2, 0}) == Values{3, 2, 0});
  CHECK(indices({3, 2, 2}) == Values{3, 2, 0});
  CHECK(indices({-1, 4, 1}) == Values{3, 0, 2});
}

TEST_CASE("quantize takes halves to even before it adds the zero point, and saturates") {
  for (const DType dtype : floats) {
    const Array x =
        array_of(dtype, {0.25, 0.75, 1.25, -0.25, -0.75, 63, 63.5, -65, 1e4, inf, -inf});
    const Case c = make_case("quantize", {x}, {{"scale", 0.5}, {"zero_point", 1}});
    check_output(c, {1, 3, 3, 1, -1, 127, 127, -128, 127, 127, -128});
    for (const Expected& expected : expected_of(c, 0)) CHECK_FALSE(expected.also);
    check_output(make_case("dequantize", {array_of(DType::i8, {-128, 127})},
                           {{"scale", 0.5}, {"zero_point", 127}}, dtype),
                 {-127.5, 0});
  }
}

TEST_CASE("an empty sum is zero") {
  for (const DType dtype : floats) {
    const auto zeros = [&](const Shape& shape) { return Array(dtype, shape); };
    const Array pair = array_of(dtype, {3, 4});
    check_output(make_case("sum", {zeros({2, 0})}), {0, 0});
    check_output(make_case("cumsum", {zeros({2, 0})}), {});
    check_output(make_case("matmul", {zeros({2, 0}), zeros({0, 1})}), {0, 0});
    check_output(make_case("linear", {zeros({1, 0}), zeros({2, 0}), pair}), {3, 4});
    check_output(make_case("linear_grad", {zeros({0, 2}), zeros({0, 1}), zeros({2, 1})}), {0, 0},
                 2);
    check_output(make_case("scatter_add", {pair, Array(DType::i64, {0}), zeros({0})}), {3, 4});
    check_output(make_case("layer_norm_grad", {zeros({0, 2}), zeros({0, 2}), pair}), {0, 0}, 1);
    check_output(make_case("mul_grad", {zeros({0, 2}), zeros({0, 2}), pair}), {0, 0}, 1);
  }
}

}  // namespace
}  // namespace opsweep::test::special_values_test
