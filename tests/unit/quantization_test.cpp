// What the quantised operators accept, and what they refuse.
#include <functional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/generate/generate.hpp"
#include "harness/judge/judge.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::quantization_test {
namespace {

using Causes = std::vector<Cause>;
using Index = std::int64_t;

Array row_of(DType dtype, const Values& values) {
  return array_of(dtype, values, Shape{1, std::ssize(values)});
}

Causes causes_in(const Judgement& judgement) {
  return map_to_vector(judgement.faults, &Fault::cause);
}

// For one group.
Causes fp8_causes(const Values& x, const Values& q, double scale, const Accuracy& accuracy = {}) {
  const Case c = make_case("quantize_fp8", {row_of(DType::f32, x)},
                           {{"group", static_cast<double>(x.size())}});
  return causes_in(judge(c, {row_of(DType::e4m3, q), row_of(DType::f32, {scale})}, accuracy));
}

// For one group of 16, which ends in zeros.
Judgement fp4_judgement(DType scale_dtype, Values x, Values bytes, double scale,
                        double global_scale = 1) {
  x.resize(16);
  bytes.resize(8);
  const Case c =
      make_case("quantize_fp4", {row_of(DType::f32, x)},
                {{"group", 16}, {"global_scale", global_scale}}, DTypes(DType::f32, scale_dtype));
  return judge(c, {row_of(DType::u8, bytes), row_of(scale_dtype, {scale})}, {});
}

// How many of a few cases of each family these outputs fail.
int failures(const std::string& op, const std::string& dtype,
             const std::function<Arrays(const Case&)>& kernel) {
  int count = 0;
  for (const Family& family : built_in_catalogue().find(op).families) {
    for (const char* seed : {"1", "7", "15"}) {
      const Case c = generate(case_named(join({op, dtype, family.name, seed}, "/")));
      count += judge(c, kernel(c), {}).faults.empty() ? 0 : 1;
    }
  }
  return count;
}

TEST_CASE("with a scale that is a power of two, an fp8 tie must go to even") {
  CHECK(fp8_causes({448, 17, 19, 0x1p-10}, {448, 16, 20, 0}, 1).empty());
  CHECK(fp8_causes({448, 17}, {448, 18}, 1) == Causes{Cause::wrong_step});
  CHECK(fp8_causes({448, 17.000002}, {448, 16}, 1) == Causes{Cause::wrong_step});
  CHECK(fp8_causes({448, 16.5}, {448, 18}, 1) == Causes{Cause::wrong_value});

  Accuracy loose;
  loose.tolerance = {0.2, 0};
  CHECK(fp8_causes({448, 17}, {448, 18}, 1, loose) == Causes{Cause::wrong_step});
}

TEST_CASE("with any other scale, either side passes only within a float's error of the tie") {
  for (const double q : {16, 18}) CHECK(fp8_causes({1344, 51}, {448, q}, 3).empty());
  CHECK(fp8_causes({1344, 51}, {448, 20}, 3) == Causes{Cause::wrong_value});
  const double ulp = 0x1p-18;  // of 51, so 1.25 u of it
  CHECK(fp8_causes({1344, 51 + 3 * ulp}, {448, 16}, 3).empty());
  CHECK(fp8_causes({1344, 51 + 5 * ulp}, {448, 16}, 3) == Causes{Cause::wrong_step});
  CHECK(fp8_causes({1344, 51 - 5 * ulp}, {448, 18}, 3) == Causes{Cause::wrong_step});
}

TEST_CASE("fp8 values are judged against the scale that the kernel returned") {
  const double x = 448 * 0x1p-30;
  CHECK(fp8_causes({x}, {448}, 0x1p-30).empty());
  CHECK(fp8_causes({x}, {0.4375}, 0x1p-20).empty());
  CHECK(fp8_causes({x}, {448}, 0x1p-20) == Causes{Cause::wrong_value});
  // Above the highest floor, and below max|x| / 448.
  CHECK(fp8_causes({x}, {0.4375 / 16}, 0x1p-16) == Causes{Cause::wrong_value});
  CHECK(fp8_causes({x}, {448}, 0x1p-31) == Causes{Cause::wrong_value});
  CHECK(fp8_causes({240}, {240}, 1) == Causes{Cause::wrong_value});
}

TEST_CASE("a group of zeros may have any finite scale, and never gives NaN") {
  for (const double scale : {0.0, 1e-10 / 448, 1.0}) CHECK(fp8_causes({0}, {0}, scale).empty());
  CHECK(fp8_causes({0}, {not_a_number}, 0) == Causes{Cause::special_value});
  CHECK(fp8_causes({0}, {1}, 1) == Causes{Cause::wrong_value});
  CHECK(fp8_causes({0}, {0}, not_a_number) == Causes{Cause::special_value});
}

TEST_CASE("a NaN may be dropped from its group's maximum, or may spread") {
  const double nan = not_a_number;
  CHECK(fp8_causes({nan, 448, 2}, {nan, 448, 2}, 1).empty());
  CHECK(fp8_causes({nan, 448, 2}, {nan, nan, nan}, nan).empty());
  CHECK(fp8_causes({nan, 448, 2}, {nan, 448, 4}, 1) == Causes{Cause::wrong_value});
  CHECK(fp8_causes({nan, 448, 2}, {nan, 224, 1}, 2) == Causes{Cause::wrong_value});
}

// `quotient` takes x, max|x| and the scale.
auto fp8_kernel(const std::function<float(float, float, float)>& quotient) {
  return [quotient](const Case& c) {
    const Values x = values_of(c.inputs[0]);
    const auto group = static_cast<Index>(c.attributes.at("group"));
    Arrays outputs{{DType::e4m3, c.spec().outputs[0]}, {DType::f32, c.spec().outputs[1]}};
    for (Index g = 0; g < outputs[1].size(); ++g) {
      float largest = 1e-10F;
      for (Index i = g * group; i < (g + 1) * group; ++i)
        largest = std::fmax(largest, static_cast<float>(std::abs(x[i])));
      const float scale = largest * (1.0F / 448);
      outputs[1].set(g, outputs[1].format().from_double(scale));
      for (Index i = g * group; i < (g + 1) * group; ++i) {
        outputs[0].set(
            i, outputs[0].format().saturated(quotient(static_cast<float>(x[i]), largest, scale)));
      }
    }
    return outputs;
  };
}

TEST_CASE("each way to divide in float passes every family, and rounding twice does not") {
  const std::string dtype = GENERATE("f16", "bf16", "f32");
  const auto failing = [&](const std::function<float(float, float, float)>& quotient) {
    return failures("quantize_fp8", dtype, fp8_kernel(quotient));
  };
  CHECK(failing([](float x, float, float scale) { return x / scale; }) == 0);
  CHECK(failing([](float x, float, float scale) { return x * (1 / scale); }) == 0);
  CHECK(failing([](float x, float largest, float) { return x * (448 / largest); }) == 0);
  for (const DType between : {DType::f16, DType::bf16}) {
    CHECK(failing([between](float x, float, float scale) {
            return static_cast<float>(format_of(between).round(x / scale));
          }) >= 3);
  }
}

TEST_CASE("an MXFP4 scale may be rounded up only where the OCP's would clip") {
  CHECK(fp4_judgement(DType::e8m0, {7, 1}, {0x27}, 1).faults.empty());
  CHECK(fp4_judgement(DType::e8m0, {7, 1}, {0x16}, 2).faults.empty());
  CHECK(fp4_judgement(DType::e8m0, {5, 1}, {0x26}, 1).faults.empty());
  CHECK(causes_in(fp4_judgement(DType::e8m0, {5, 1}, {0x14}, 2)) == Causes{Cause::wrong_value});
  CHECK(causes_in(fp4_judgement(DType::e8m0, {5, 1}, {0x47}, 0.5)) == Causes{Cause::wrong_value});
}

TEST_CASE("NVFP4 multiplies by the global scale, and saturates its own") {
  CHECK(fp4_judgement(DType::e4m3, {6, -1}, {0xa7}, 8, 8).faults.empty());
  CHECK(fp4_judgement(DType::e4m3, {6000, 448}, {0x27}, 448).faults.empty());
  CHECK_FALSE(fp4_judgement(DType::e4m3, {6, -1}, {0xa7}, 1, 8).faults.empty());
}

TEST_CASE("a finding on packed values names the nibble") {
  const Judgement tie = fp4_judgement(DType::e8m0, {4, 2.5}, {0x56}, 1);
  REQUIRE(causes_in(tie) == Causes{Cause::wrong_step});
  CHECK(
      has(tie.faults[0].note, "the high nibble is 0x5 (3) and should be 0x4 (2): x[0, 1] is 2.5"));
  CHECK_FALSE(has(tie.faults[0].note, "low nibble"));

  const Case c =
      make_case("dequantize_fp4", {row_of(DType::u8, Values(8, 0x71)), row_of(DType::e8m0, {2})},
                {}, DTypes(DType::e8m0, DType::f32));
  Values y;
  for (int i = 0; i < 8; ++i) y.insert(y.end(), {1, 12});
  CHECK(judge(c, {row_of(DType::f32, y)}, {}).faults.empty());
  y[3] = 1;
  const Judgement wrong = judge(c, {row_of(DType::f32, y)}, {});
  REQUIRE(wrong.faults.size() == 1);
  CHECK(has(wrong.faults[0].note, "the high nibble of q[0, 1], 0x7 (6)"));
}

// `weight` takes a code, a zero point and a scale.
auto int4_kernel(const std::function<double(double, double, double)>& weight) {
  return [weight](const Case& c) {
    const Values x = values_of(c.inputs[0]), scales = values_of(c.inputs[2]);
    const Index length = c.inputs[0].shape()[1], columns = c.inputs[1].shape()[0];
    const auto group = static_cast<Index>(c.attributes.at("group"));
    Array y(c.dtype.output, c.spec().outputs[0]);
    for (Index i = 0; i < y.size(); ++i) {
      float sum = 0;
      for (Index k = 0, at = i % columns * length; k < length; ++k, ++at) {
        const auto code = static_cast<double>(c.inputs[1][at / 2] >> (at % 2 * 4) & 15);
        const auto zero = static_cast<double>(c.inputs[3][at / group]);
        sum += static_cast<float>(x[i / columns * length + k] *
                                  weight(code, zero, scales[at / group]));
      }
      y.set(i, y.format().from_double(sum));
    }
    return Arrays{y};
  };
}

TEST_CASE("int4 weights may be rounded to the dtype, and to nothing narrower") {
  const Format &half = format_of(DType::f16), &narrower = format_of(DType::bf16);
  const auto failing = [](const std::function<double(double, double, double)>& weight) {
    return failures("int4_matmul", "f16", int4_kernel(weight));
  };
  CHECK(failing([&](double w, double z, double s) { return half.round((w - z) * s); }) == 0);
  CHECK(failing([&](double w, double z, double s) {
          return half.round(w * s - half.round(z * s));
        }) == 0);
  CHECK(failing([&](double w, double z, double s) { return narrower.round((w - z) * s); }) >= 3);
}

TEST_CASE("the shapes of scaled_matmul's scales say what they are for") {
  const Operator& op = built_in_catalogue().find("scaled_matmul");
  const auto space = [&](const Shape& a_scale, const Shape& b_scale) {
    return op.space({{3, 256}, {130, 256}, a_scale, b_scale}, {});
  };
  CHECK(space({1, 1}, {1, 1}).attributes.at("group") == 0);
  CHECK(space({3, 1}, {130, 1}).attributes.at("group") == -1);
  const IterationSpace blocks = space({3, 2}, {2, 2});
  CHECK(blocks.attributes.at("group") == 128);
  CHECK(blocks.inputs[2][0] == blocks.batch);
  CHECK(has(message_of<BadInput>([&] { space({3, 2}, {130, 2}); }), "Q must be ceil(N/group)"));
}

TEST_CASE("a group that does not divide its axis is refused") {
  for (const char* name : {"quantize_fp8/f16/dense/1@shape0=2x100@group=32",
                           "scaled_matmul/f16/dense/1@shape0=2x100@group=32",
                           "int4_matmul/f16/dense/1@shape0=2x100@group=32",
                           "quantize_fp4/f16-e8m0/dense/1@shape0=2x48@group=32",
                           "dequantize_fp4/e8m0-f16/dense/1@shape0=2x24@group=32"}) {
    INFO(name);
    CHECK(has(message_of<BadInput>([&] { generate(case_named(name)); }), "group must divide"));
  }
}

}  // namespace
}  // namespace opsweep::test::quantization_test
