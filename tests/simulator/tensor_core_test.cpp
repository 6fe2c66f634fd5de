// How each architecture's tensor cores add, by examples worked out from the rule and by a model.
#include "tests/simulator/support/tensor_core.hpp"

#include <cmath>

#include "tests/simulator/support/exact.hpp"
#include "tests/simulator/support/matrices.hpp"
#include "tests/support/catch.hpp"

namespace tensor_core_test {

using opsweep::sim::Architecture;
using opsweep::sim::sm_80;
using opsweep::sim::sm_89;
using opsweep::sim::sm_90;

namespace {

using Factors = std::vector<float>;

float dot_on(const Architecture& architecture, const Dot& dot, const std::string& factors = "bf16",
             const std::string& accumulator = "f32") {
  return run_dots(architecture, factors, accumulator, {dot})[0];
}

// c plus the terms, each as a product with 1.
float sum_on(const Architecture& architecture, float c, const Factors& terms,
             const std::string& factors = "bf16") {
  return dot_on(architecture, {terms, Factors(terms.size(), 1), c}, factors);
}

}  // namespace

TEST_CASE("a tensor core keeps 24 fraction bits of each term, and 25 from sm_90") {
  CHECK(sum_on(sm_80, 1, Factors(2, 0x1p-24F)) == 1 + 0x1p-23F);
  CHECK(sum_on(sm_80, 1, Factors(8, 0x1p-25F)) == 1);
  CHECK(sum_on(sm_89, 1, Factors(8, 0x1p-25F)) == 1);
  CHECK(sum_on(sm_90, 1, Factors(8, 0x1p-25F)) == 1 + 0x1p-22F);
  CHECK(sum_on(sm_90, 1, Factors(16, 0x1p-26F)) == 1);
  CHECK(sum_on(sm_80, 1, Factors(8, -0x1p-25F)) == 1);
}

TEST_CASE("a tensor core truncates once for each block of products") {
  Factors apart(16);
  apart[0] = apart[8] = 0x1p-24F;
  CHECK(sum_on(sm_80, 1, apart) == 1);
  CHECK(sum_on(sm_90, 1, apart) == 1 + 0x1p-23F);
  const Factors of_tf32{0x1p-24F, 0, 0, 0, 0x1p-24F};
  CHECK(sum_on(sm_80, 1, of_tf32, "tf32") == 1);
  CHECK(sum_on(sm_90, 1, of_tf32, "tf32") == 1 + 0x1p-23F);
  CHECK(sum_on(sm_80, -1, Factors(3, -0x1p-24F)) == -1 - 0x1p-23F);
}

TEST_CASE("with fp8 factors a tensor core keeps 13 fraction bits, of the terms and of the sum") {
  const Architecture architecture = GENERATE(sm_89, sm_90);
  CHECK(sum_on(architecture, 1, {0x1p-13F}, "e5m2") == 1 + 0x1p-13F);
  CHECK(sum_on(architecture, 1, Factors(32, 0x1p-14F), "e5m2") == 1);
  CHECK(sum_on(architecture, 1, {1, 0x1p-13F}, "e5m2") == 2);
  CHECK(sum_on(architecture, -0x1.fffffep0F, {}, "e4m3") == -0x1.fff8p0F);
  // The subnormal 2^-9 counts as 2^-6, so its product with 2^8 has the exponent 2.
  CHECK(dot_on(architecture, {{0x1p-9F}, {256}, 0x3p-12F}, "e4m3") == 0.5F + 0x1p-11F);
  CHECK(dot_on(architecture, {Factors(32, 448), Factors(32, -448)}, "e4m3") == -32 * 448 * 448);
  CHECK(std::isnan(dot_on(architecture, {{NAN}, {0}}, "e4m3")));
  CHECK(dot_on(architecture, {{448}, {448}}, "e4m3", "f16") == INFINITY);
}

TEST_CASE("a block has 16 fp8 products on sm_89, and 32 on sm_90") {
  Factors terms(32);
  terms[0] = terms[15] = 0x1p-14F;
  terms[16] = 1;
  CHECK(sum_on(sm_89, 0, terms, "e5m2") == 1 + 0x1p-13F);
  CHECK(sum_on(sm_90, 0, terms, "e5m2") == 1);
}

TEST_CASE("sm_90 builds an fp8 mma with f16 accumulators from two of f16, and adds C last") {
  const auto sum = [](const Architecture& architecture, float c, const Factors& terms) {
    return dot_on(architecture, {terms, Factors(terms.size(), 1), c}, "e5m2", "f16");
  };
  // Products 0, 1, 4, 5 and so on are rounded to f16 before 2, 3, 6, 7 and so on are added.
  CHECK(sum(sm_90, 0, {1, 0x1p-11F, 0, 0, 0x1p-11F}) == 1 + 0x1p-10F);
  CHECK(sum(sm_90, 0, {1, 0x1p-11F, 0x1p-11F}) == 1);
  CHECK(sum(sm_89, 0, {1, 0x1p-11F, 0x1p-11F}) == 1 + 0x1p-10F);
  CHECK(sum(sm_90, -1, {1, 0x1p-11F}) == 0);
  CHECK(sum(sm_89, -1, {1, 0x1p-11F}) == 0x1p-11F);
  CHECK(sum(sm_90, 0x1p-14F, {1024, -1024}) == 0x1p-14F);
}

TEST_CASE("an f16 result is rounded to nearest") {
  const auto sum = [](float term) { return dot_on(sm_80, {{term}, {1}, 1}, "f16", "f16"); };
  CHECK(sum(0x1p-11F) == 1);
  CHECK(sum(0x1.004p-11F) == 1 + 0x1p-10F);
  CHECK(dot_on(sm_80, {{16}, {1}, 65504}, "f16", "f16") == INFINITY);
}

TEST_CASE("a product's exponent is not normalised, and a zero has none") {
  // 1.5 * 1.5 has the exponent 0, and 2.25 * 1 the exponent 1.
  CHECK(dot_on(sm_80, {{1.5, 0x1p-24F}, {1.5, 1}, -1.25}) == 1);
  CHECK(dot_on(sm_80, {{1.5, 0x1p-24F}, {1.5, 1}, -1.75}) == 0.5F + 0x1p-24F);
  CHECK(dot_on(sm_80, {{2.25, 0x1p-24F}, {1, 1}, -1.75}) == 0.5F);
  // The subnormal 2^-24 counts as 2^-14, so its product with 2^14 has the exponent 0.
  CHECK(dot_on(sm_80, {{0x1p-24F, 0x1p-13F}, {0x1p14F, 0x1p-12F}}, "f16") == 0x1p-10F);
  CHECK(dot_on(sm_80, {{0, 0x1p-13F}, {0x1p14F, 0x1p-12F}}, "f16") == 0x1p-25F);
}

TEST_CASE("a tensor core's special values, overflow and underflow") {
  const Architecture architecture = GENERATE(sm_80, sm_90);
  const auto gives = [&](const Dot& dot, float expected) {
    return identical(dot_on(architecture, dot), expected);
  };
  CHECK(gives({{INFINITY, 1}, {-2, 1}, 1}, -INFINITY));
  CHECK(gives({{INFINITY}, {0}}, NAN));
  CHECK(gives({{INFINITY}, {1}, -INFINITY}, NAN));
  CHECK(gives({{NAN}, {0}}, NAN));
  CHECK(gives({{1}, {1}, NAN}, NAN));
  CHECK(gives({{0x1p100F}, {0x1p100F}, -INFINITY}, -INFINITY));
  // Only a sum overflows, and not before it reaches 2^128.
  CHECK(gives({{0x1p100F, -0x1p100F}, {0x1p100F, 0x1p100F}}, 0));
  CHECK(gives({{0x1p103F}, {1}, 0x1.fffffep127F}, 0x1.fffffep127F));
  CHECK(gives({{0x1p104F}, {1}, 0x1.fffffep127F}, INFINITY));
  CHECK(gives({Factors(16, -0.0F), Factors(16, 1), -0.0F}, 0));
  CHECK(gives({{-1}, {1}, 1}, 0));
  CHECK(gives({{0x1.cp-100F}, {0x1p-48F}}, 0x3p-149F));
  CHECK(gives({Factors(16, 0x1.fep0F), Factors(16, 0x1.fep0F), 0x1.fp0F}, 65.4384765625F));
}

TEST_CASE("mma follows a plain model of the rule, on operands of every magnitude") {
  std::mt19937_64 random(3);
  for (const Architecture& architecture : {sm_89, sm_90}) {
    for (const auto& [factors, accumulator] : {std::pair("f16", "f32"),
                                               {"f16", "f16"},
                                               {"bf16", "f32"},
                                               {"tf32", "f32"},
                                               {"e4m3", "f32"},
                                               {"e4m3", "f16"},
                                               {"e5m2", "f32"},
                                               {"e5m2", "f16"}}) {
      const unsigned length = dot_length(factors);
      // The model is of one tensor core, and not of what ptxas builds from several.
      if (length == 32 && accumulator == std::string("f16") && architecture.emulates_fp8_mma())
        continue;
      std::vector<Dot> dots;
      std::vector<double> expected;
      for (int trial = 0; trial < 300; ++trial) {
        // The least exponents too, where a sum is aligned to the architecture's limit.
        const bool tiny = trial % 3 == 0;
        const TestMatrix a = random_matrix(factors, 1, length, random, tiny);
        const TestMatrix b = random_matrix(factors, length, 1, random, tiny && trial % 2 == 0);
        TestMatrix c = random_matrix(accumulator, 1, 1, random, tiny);
        if (trial % 5 == 0) c.cells[0] = 0;
        const auto floats = [](const std::vector<double>& all) {
          return Factors(all.begin(), all.end());
        };
        dots.push_back({floats(a.values()), floats(b.values()), float(c.values()[0])});
        expected.push_back(product_of(a, b, c, architecture.tensor_core)[0]);
      }
      const std::vector<float> got = run_dots(architecture, factors, accumulator, dots);
      CAPTURE(architecture.compute_capability, factors, accumulator);
      CHECK(std::equal(got.begin(), got.end(), expected.begin(), identical));
    }
  }
}

}  // namespace tensor_core_test
