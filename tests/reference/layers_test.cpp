// The layers of a language model at particular values, and what their bounds do and do not admit.
#include "core/error.hpp"
#include "harness/generate/generate.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::layers_test {
namespace {

constexpr DType bf16 = DType::bf16, f32 = DType::f32, i64 = DType::i64;
constexpr double nan = not_a_number, inf = infinity;

// An output's right answers are these, rounded to its dtype, and all are judged.
void check_answers(const Case& c, const Values& wanted, int output = 0) {
  const Format& format = c.spec().format(c.inputs.size() + output);
  const auto expected = expected_of(c, output);
  REQUIRE(expected.size() == wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const double value = format.value(expected[i].bits), right = format.round(wanted[i]);
    CAPTURE(c.op->name, name_of(c.dtype), i, value, right);
    CHECK(expected[i].judged);
    CHECK((value == right || identical(value, right)));
  }
}

bool is_within_bound(const Expected& expected, const Format& format, double got) {
  const double rounded = format.value(expected.bits), ulp = format.ulp(rounded);
  return std::abs(got - rounded - expected.excess * ulp) <=
         (expected.ulps + 0.5) * ulp + expected.atol;
}

TEST_CASE("a gated activation has its limits, and keeps a NaN in either operand") {
  for (const DType dtype : floats) {
    for (const char* op : {"swiglu", "geglu"}) {
      check_answers(make_case(op, {array_of(dtype, {0, 512, inf, inf, -inf, 2, 0, nan, 1}),
                                   array_of(dtype, {5, -3, -2, 0, 7, -inf, inf, 0, nan})}),
                    {0, -1536, -inf, nan, 0, -inf, nan, nan, nan});
      // A kernel's activation may be 0 here, or not.
      CHECK_FALSE(expected_of(case_of(op, dtype, {-2000, inf}), 0)[0].judged);
      const Case gradient = case_of(std::string(op) + "_grad", dtype, {3, 0, 4});
      check_answers(gradient, {6}, 0);
      check_answers(gradient, {0}, 1);
    }
  }
}

TEST_CASE("swiglu's activation may be rounded to 16 bits only where that is the dtype") {
  const Format& narrow = format_of(bf16);
  int moved = 0;
  for (int step = 0; step < 86; ++step) {
    const double gate = -4 + 0.09375 * step;
    const double activation = gate / (1 + std::exp(-gate)), up = 1.9921875;
    const double twice = narrow.round(narrow.round(activation) * up);
    const Expected expected = expected_of(case_of("swiglu", bf16, {gate, up}), 0)[0];
    moved += twice != narrow.value(expected.bits) ? 1 : 0;
    CHECK(is_within_bound(expected, narrow, twice));
    CHECK_FALSE(is_within_bound(expected, narrow, activation * up * 1.01));
    CHECK_FALSE(is_within_bound(expected_of(case_of("swiglu", f32, {gate, up}), 0)[0],
                                format_of(f32), activation * up * (1 + 0x1p-17)));
  }
  CHECK(moved > 0);
}

TEST_CASE("add_rms_norm's sum has no allowance, and y may come from it rounded or not") {
  const Format& format = format_of(bf16);
  // 1 + 2^-8 is a tie, which rounds down to 1.
  const Case c = make_case("add_rms_norm",
                           {array_of(bf16, {1, 1, 1, 1}), array_of(bf16, {0x1p-8, 0, 0, 0.5}),
                            array_of(bf16, {1.75, 1, 1, 1})},
                           {{"eps", 0}});
  check_answers(c, {1, 1, 1, 1.5}, 1);
  for (const Expected& sum : expected_of(c, 1)) CHECK(sum.atol + sum.ulps == 0);
  const Expected y = expected_of(c, 0)[0];
  for (const double scaled : {1.0, 1 + 0x1p-8}) {
    for (const double squared : {1.0, 1 + 0x1p-8}) {
      const double normalised = scaled / std::sqrt((squared * squared + 4.25) / 4);
      CHECK(is_within_bound(y, format, format.round(normalised * 1.75)));
      CHECK(is_within_bound(y, format, format.round(format.round(normalised) * 1.75)));
      CHECK_FALSE(is_within_bound(y, format, normalised * 1.75 * 1.02));
    }
  }
}

TEST_CASE("a sum that overflows is infinite, and its row is not judged") {
  const Array large = array_of(DType::f16, {6e4, 1}), ones = array_of(DType::f16, {1, 1});
  const Case c = make_case("add_rms_norm", {large, large, ones});
  check_answers(c, {inf, 2}, 1);
  for (const Expected& y : expected_of(c, 0)) CHECK((!y.judged || y.coarse));
}

TEST_CASE("dsum reaches dx and dresidual as it is") {
  const auto row = [](const Values& values) { return array_of(f32, values); };
  const Case c = make_case("add_rms_norm_grad",
                           {row({2, 0}), row({10, 20}), row({3, -1}), row({-1, 3}), row({1, 1})},
                           {{"eps", 0}});
  for (const int output : {0, 1}) check_answers(c, {10.5, 19.5}, output);
  check_answers(c, {2, 0}, 2);
}

Case rope_of(const char* op, DType dtype, double interleaved, double position = 1) {
  return make_case(op,
                   {array_of(dtype, {1, 2, 3, 4}, Shape{1, 1, 4}),
                    array_of(dtype, {nan, nan, 0, 1}, Shape{2, 2}),
                    array_of(dtype, {nan, nan, 1, 0}, Shape{2, 2}), array_of(i64, {position})},
                   {{"interleaved", interleaved}});
}

TEST_CASE(
    "rope turns halves or neighbours by the row at its position, and its gradient turns back") {
  for (const DType dtype : floats) {
    check_answers(rope_of("rope", dtype, 0), {-3, 2, 1, 4});
    check_answers(rope_of("rope", dtype, 1), {-2, 1, 3, 4});
    check_answers(rope_of("rope_grad", dtype, 0), {3, 2, -1, 4});
    check_answers(rope_of("rope_grad", dtype, 1), {2, -1, 3, 4});
  }
}

TEST_CASE("rope refuses a position past its tables, and an odd head") {
  CHECK(has(message_of<BadInput>([] { rope_of("rope", f32, 0, 2); }), "must be from 0 to 1"));
  CHECK(has(message_of<BadInput>([] {
              built_in_catalogue().find("rope").space({{1, 1, 5}, {2, 2}, {2, 2}, {1}}, {});
            }),
            "D must be even"));
}

TEST_CASE("the family `angles` has a model's cosines and sines") {
  CaseName name = case_named("rope/f64/angles/10");
  name.overrides.shapes = {{0, {1, 1, 16}}, {1, {300, 8}}};
  const Case c = generate(name);
  const Values cos = values_of(c.inputs[1]), sin = values_of(c.inputs[2]);
  const double base = std::round(std::pow(std::atan2(sin[9], cos[9]), -8));
  REQUIRE((base == 1e4 || base == 5e5 || base == 1e6));
  double worst = 0;
  for (int position = 0, i = 0; position < 300; ++position) {
    for (int pair = 0; pair < 8; ++pair, ++i) {
      const double angle = position * std::pow(base, -pair / 8.0);
      worst = std::max(worst, std::hypot(cos[i] - std::cos(angle), sin[i] - std::sin(angle)));
    }
  }
  CHECK(worst < 1e-11);
}

TEST_CASE("an ignored row has no loss and no gradient, whatever its logits are") {
  for (const DType dtype : floats) {
    const Array logits = array_of(dtype, {-inf, 2, 2, nan, 1, 1, 3, 3, 3, -inf, 0, 0}, Shape{4, 3});
    for (const double ignored : {-100, 2}) {
      const Array labels = array_of(i64, {1, ignored, ignored, 0});
      const Attributes attributes{{"ignore_index", ignored}};
      check_answers(make_case("cross_entropy_rows", {logits, labels}, attributes),
                    {std::log(2.0), 0, 0, inf});
      const Case gradient =
          make_case("cross_entropy_rows_grad", {array_of(f32, {2, 1, 1, 4}), logits, labels},
                    attributes, dtype);
      check_answers(gradient, {0, -1, 1, 0, 0, 0, 0, 0, 0, -4, 2, 2});
      const auto expected = expected_of(gradient, 0);
      CHECK(std::isnan(expected[4].also.value_or(0)));
      CHECK_FALSE(expected[7].also);
    }
  }
}

TEST_CASE("a label must be a class or the ignored index") {
  const auto refusal = [](double label) {
    return message_of<BadInput>([&] {
      make_case("cross_entropy_rows", {array_of(f32, {1, 2}, Shape{1, 2}), array_of(i64, {label})});
    });
  };
  CHECK(refusal(-100).empty());
  for (const double label : {-1, 2}) CHECK(has(refusal(label), "must be from 0 to 1, or -100"));
}

TEST_CASE("a loss may be rounded to the logits' dtype, but not be off by as much in other ways") {
  const Case c =
      make_case("cross_entropy_rows", {array_of(bf16, {0, 0, 0}, Shape{1, 3}), array_of(i64, {0})});
  const auto passes = [&](double loss) {
    const Array got = array_of(f32, {loss});
    const Accuracy accuracy;
    bool within = false;
    c.op->reference(c, 0, accuracy)
        ->expect(
            [&](std::int64_t /*first*/, std::span<const Expected> one) {
              within = is_within_bound(one[0], got.format(), loss);
            },
            &got);
    return within;
  };
  const double exact = std::log(3.0), rounded = format_of(bf16).round(exact);
  CHECK(passes(exact));
  CHECK(passes(rounded));
  CHECK_FALSE(passes((exact + rounded) / 2));
  CHECK_FALSE(passes(rounded + 0x1p-7));
}

}  // namespace
}  // namespace opsweep::test::layers_test
