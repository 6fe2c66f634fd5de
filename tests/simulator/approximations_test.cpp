// The approximate instructions: inexact, within the PTX manual's limits, and exact where it says.
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "tests/simulator/kernels/half_functions.hpp"
#include "tests/simulator/support/exact.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace approximations_test {
namespace {

using Floats = std::vector<float>;

// `opcode` takes a, or a and b.
Floats results_of(const std::string& opcode, const Floats& a, const Floats& b = {}) {
  const Evaluator evaluator(opcode + (b.empty() ? " d32, a32;" : " d32, a32, b32;"));
  const Case run;
  Floats results;
  while (results.size() < a.size()) {
    std::vector<Operands> operands(std::min<size_t>(1024, a.size() - results.size()));
    for (size_t i = 0, at = results.size(); i < operands.size(); ++i, ++at)
      operands[i] = {std::bit_cast<uint32_t>(a[at]),
                     b.empty() ? 0 : std::bit_cast<uint32_t>(b[at])};
    for (const uint64_t bits : evaluator(operands))
      results.push_back(std::bit_cast<float>(uint32_t(bits)));
  }
  return results;
}

// From 2^lowest to 2^highest, evenly in the exponent.
Floats samples(double lowest, double highest, bool any_sign = false, uint64_t seed = 1) {
  std::mt19937_64 random(seed);
  Floats values(8192);
  for (float& value : values) {
    value = float(std::exp2(lowest + (highest - lowest) * std::ldexp(double(random()), -64)));
    if (any_sign && random() % 2 == 0) value = -value;
  }
  return values;
}

enum class Measure : uint8_t { ulps, relative, absolute };

double error_of(Measure measure, const Format& format, double got, double exact) {
  if (measure == Measure::ulps) return ulps_apart(format, got, exact);
  return std::fabs(got - exact) / (measure == Measure::relative ? std::fabs(exact) : 1);
}

// The worst error is within the manual's limit and is no small part of it. Over a twentieth of the
// results are not the nearest float.
void check_error(const std::string& opcode, double (*function)(double, double), Measure measure,
                 double limit, const Floats& a, const Floats& b = {}) {
  const Floats got = results_of(opcode, a, b);
  double worst = 0;
  size_t inexact = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double exact = function(a[i], b.empty() ? 0 : b[i]);
    worst = std::isnan(got[i]) ? INFINITY : std::max(worst, error_of(measure, f32, got[i], exact));
    inexact += got[i] != float(exact) ? 1 : 0;
  }
  CAPTURE(opcode, a[0]);
  CHECK(worst <= limit);
  CHECK(worst > limit / 4);
  CHECK(inexact > a.size() / 20);
}

#define OF(expression) [](double a, [[maybe_unused]] double b) { return expression; }

bool gives(const std::string& opcode, const Floats& operands, const Floats& expected) {
  return std::ranges::equal(results_of(opcode, operands), expected, identical);
}

}  // namespace

TEST_CASE("each approximate f32 instruction errs, within the manual's limit") {
  using enum Measure;
  const double turn = std::log2(2 * std::numbers::pi);
  check_error("ex2.approx.f32", OF(std::exp2(a)), ulps, 2, samples(-20, 6.99, true));
  check_error("rcp.approx.f32", OF(1 / a), ulps, 1, samples(-127.9, 127.9, true));
  check_error("sqrt.approx.f32", OF(std::sqrt(a)), relative, 0x1p-23, samples(-149, 127.9));
  check_error("rsqrt.approx.f32", OF(1 / std::sqrt(a)), relative, std::exp2(-22.9),
              samples(-149, 127.9));
  check_error("lg2.approx.f32", OF(std::log2(a)), absolute, 0x1p-22, samples(-1, 1));
  check_error("lg2.approx.f32", OF(std::log2(a)), relative, 0x1p-22, samples(1, 20));
  check_error("tanh.approx.f32", OF(std::tanh(a)), relative, 0x1p-11, samples(-30, 5, true));
  for (const auto& [range, limit] : {std::pair(turn, -20.5), {turn + std::log2(50), -14.7}}) {
    check_error("sin.approx.f32", OF(std::sin(a)), absolute, std::exp2(limit),
                samples(-8, range, true));
    check_error("cos.approx.f32", OF(std::cos(a)), absolute, std::exp2(limit),
                samples(-8, range, true));
  }
  for (const char* opcode : {"div.approx.f32", "div.full.f32"})
    check_error(opcode, OF(a / b), ulps, 2, samples(-60, 60, true), samples(-60, 60, true, 2));
  check_error("div.full.f32", OF(a / b), ulps, 2, samples(20, 127.9), samples(126, 127.9, true, 2));
  check_error("div.full.f32", OF(a / b), ulps, 2, samples(-149, -30), samples(-149, -126, true, 2));
}

TEST_CASE("the approximate instructions keep the manual's special cases") {
  const Floats special{-INFINITY, -0.0F, 0, INFINITY, NAN};
  CHECK(gives("ex2.approx.f32", special, {0, 1, 1, INFINITY, NAN}));
  CHECK(gives("lg2.approx.f32", special, {NAN, -INFINITY, -INFINITY, INFINITY, NAN}));
  CHECK(gives("rcp.approx.f32", special, {-0.0F, -INFINITY, INFINITY, 0, NAN}));
  CHECK(gives("sqrt.approx.f32", special, {NAN, -0.0F, 0, INFINITY, NAN}));
  CHECK(gives("rsqrt.approx.f32", special, {NAN, -INFINITY, INFINITY, 0, NAN}));
  CHECK(gives("sin.approx.f32", special, {NAN, -0.0F, 0, NAN, NAN}));
  CHECK(gives("cos.approx.f32", special, {NAN, 1, 1, NAN, NAN}));
  CHECK(gives("tanh.approx.f32", special, {-1, -0.0F, 0, 1, NAN}));
  for (const char* opcode : {"lg2.approx.f32", "sqrt.approx.f32", "rsqrt.approx.f32"})
    CHECK(evaluate(std::string(opcode) + " d32, -1.5;") == 0x7fffffff);
  CHECK(gives("tanh.approx.f32", {0x3p-149F, -0x1p-127F, 10}, {0x3p-149F, -0x1p-127F, 1}));
  CHECK(gives("ex2.approx.f32", {-149, -1, 127, 128}, {0x1p-149F, 0.5, 0x1p127F, INFINITY}));
  CHECK(gives("lg2.approx.f32", {0x1p-149F, 1, 8}, {-149, 0, 3}));
  CHECK(gives("rcp.approx.f32", {0x1p-127F, -4}, {0x1p127F, -0.25}));
  CHECK(gives("ex2.approx.ftz.f32", {-127}, {0}));
  CHECK(gives("rcp.approx.ftz.f32", {-0x1p-127F, 0x1p127F}, {-INFINITY, 0}));
  CHECK(std::ranges::equal(
      results_of("div.approx.f32", {INFINITY, 3, 1, 0}, {0x1p127F, -0x1p127F, 0, 0}),
      Floats{NAN, -0.0F, INFINITY, NAN}, identical));
  CHECK(evaluate("rcp.approx.ftz.f64 d64, a64;", {~uint64_t{0}}) == 0x7fffffff00000000);
  CHECK(evaluate("rsqrt.approx.ftz.f64 d64, a64;", {uint64_t{1} << 40}) == 0x7ff0000000000000);
  CHECK(evaluate("rcp.approx.ftz.f64 d64, 4.0;") == 0x3fd0000000000000);
}

TEST_CASE("the approximate instructions keep their symmetry, range and order") {
  const Floats a = samples(-30, 30);
  const auto times = [](Floats values, float factor) {
    for (float& value : values) value *= factor;
    return values;
  };
  for (const char* odd : {"sin.approx.f32", "tanh.approx.f32", "rcp.approx.f32"})
    CHECK(gives(odd, times(a, -1), times(results_of(odd, a), -1)));
  CHECK(gives("cos.approx.f32", times(a, -1), results_of("cos.approx.f32", a)));
  CHECK(gives("rcp.approx.f32", times(a, 2), times(results_of("rcp.approx.f32", a), 0.5)));
  CHECK(gives("sqrt.approx.f32", times(a, 4), times(results_of("sqrt.approx.f32", a), 2)));
  for (const char* bounded : {"sin.approx.f32", "cos.approx.f32", "tanh.approx.f32"})
    CHECK(std::ranges::all_of(results_of(bounded, a), [](float y) { return std::fabs(y) <= 1; }));

  Floats neighbours{0.1F};
  while (neighbours.size() < 4096) neighbours.push_back(std::nextafter(neighbours.back(), 1.0F));
  CHECK(std::ranges::is_sorted(results_of("ex2.approx.f32", neighbours)));
  CHECK(std::ranges::is_sorted(results_of("rcp.approx.f32", neighbours), std::greater{}));
}

TEST_CASE("an approximate result is the same in every lane and under every schedule") {
  const Evaluator evaluator("tanh.approx.f32 d32, a32;");
  const auto under = [&](uint64_t schedule) {
    const Case run({.schedule = schedule, .garbage = int(schedule % 3)});
    return evaluator(std::vector<Operands>(40, {0x3f123456}));
  };
  const std::vector<uint64_t> same(40, under(0)[0]);
  for (const uint64_t schedule : {0, 1, 7}) CHECK(under(schedule) == same);
}

TEST_CASE("ex2 and tanh in 16 bits err, within the manual's limit") {
  struct Row {
    std::string mnemonic;
    const Format& format;
    double (*function)(double, double);
    Measure measure;
    double limit;
  };
  for (const Row& row : {Row{"ex2.approx.", f16, OF(std::exp2(a)), Measure::relative, -9.9},
                         Row{"ex2.approx.ftz.", bf16, OF(std::exp2(a)), Measure::relative, -7},
                         Row{"tanh.approx.", f16, OF(std::tanh(a)), Measure::absolute, -10.987},
                         Row{"tanh.approx.", bf16, OF(std::tanh(a)), Measure::absolute, -8}}) {
    std::vector<Operands> operands;
    for (uint64_t bits = 0; bits < 0x10000; bits += 43) {
      if (std::fabs(row.format.value_of(bits)) < 14) operands.push_back({bits});
    }
    const Case run;
    const auto got = Evaluator(row.mnemonic + row.format.name + " d16, a16;")(operands);
    double worst = 0;
    double worst_ulps = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      const double exact = row.function(row.format.value_of(operands[i][0]), 0);
      const double value = row.format.value_of(got[i]);
      worst = std::max(worst, error_of(row.measure, row.format, value, exact));
      worst_ulps = std::max(worst_ulps, ulps_apart(row.format, value, exact));
    }
    CAPTURE(row.mnemonic, row.format.name);
    CHECK(worst <= std::exp2(row.limit));
    CHECK((worst_ulps > 0.6 && worst_ulps < 1));
  }
}

TEST_CASE("CUDA's f16 and bf16 functions are correctly rounded on every input") {
#define REFERENCE(name, expression) \
  std::pair<const char*, double (*)(double, double)>{#name, OF(expression)},
  const std::vector references{HALF_FUNCTIONS(REFERENCE)};
  for (const Format& format : {f16, bf16}) {
    std::vector<double> values(half_patterns);
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = format.value_of(bits);
    const double overflow = std::ldexp(1 - std::exp2(-1 - format.digits), format.max_exponent());
    for (size_t function = 0; function < references.size(); ++function) {
      const Case run;
      const Buffer<uint16_t> results(half_patterns);
      LAUNCHER("optimised", apply_to_every_half)
      (format.name == "bf16", int(function), results.data());
      const std::vector<uint16_t> got = results.read();
      size_t wrong = 0;
      for (size_t bits = 0; bits < got.size(); ++bits) {
        double exact = references[function].second(values[bits], 0);
        if (std::fabs(exact) >= overflow) exact *= INFINITY;
        wrong += ulps_apart(format, values[got[bits]], exact) <= 0.5 ? 0 : 1;
      }
      CAPTURE(format.name, references[function].first);
      CHECK(wrong == 0);
    }
  }
}

}  // namespace approximations_test
