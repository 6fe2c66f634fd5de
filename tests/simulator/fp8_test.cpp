// cvt to and from the 8-bit floats, against a search of each format's numbers.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/simulator/kernels/launchers.hpp"
#include "tests/simulator/support/exact.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace fp8_test {
namespace {

// From zero to the largest, so that each one's index is its bits.
std::vector<double> numbers_of(const Format& format) {
  std::vector<double> numbers;
  while (std::isfinite(format.value_of(numbers.size())))
    numbers.push_back(format.value_of(numbers.size()));
  return numbers;
}

uint64_t nearest(const std::vector<double>& numbers, double value, bool relu) {
  if (std::isnan(value)) return 0x7f;
  if (relu && std::signbit(value)) return 0;
  const double magnitude = std::min(std::fabs(value), numbers.back());
  const size_t above =
      std::lower_bound(numbers.begin() + 1, numbers.end(), magnitude) - numbers.begin();
  const double middle = (numbers[above - 1] + numbers[above]) / 2;
  const bool rounds_up = magnitude > middle || (magnitude == middle && above % 2 == 0);
  return (rounds_up ? above : above - 1) | (std::signbit(value) ? 0x80 : 0);
}

// Every f32 of 5 significant bits, which includes each tie, and its two neighbours.
std::vector<uint32_t> hard_floats() {
  std::vector<uint32_t> all;
  for (uint32_t top = 0; top < 1 << 13; ++top)
    all.insert(all.end(), {(top << 19) - 1, top << 19, (top << 19) + 1});
  return all;
}

template <class Expected>
void check_each(const std::string& ptx, const std::vector<Operands>& operands, Expected expected) {
  const Evaluator evaluator(ptx);
  const Case run;
  std::vector<uint64_t> results;
  while (results.size() < operands.size()) {
    const auto first = operands.begin() + std::ssize(results);
    const auto count = std::min<ptrdiff_t>(operands.end() - first, 1024);
    const std::vector<uint64_t> block = evaluator({first, first + count});
    results.insert(results.end(), block.begin(), block.end());
  }
  size_t right = 0;
  while (right < operands.size() && expected(operands[right], results[right])) ++right;
  INFO(ptx << " " << run.faults());
  CHECK(right == operands.size());
}

// In both halves, which differ.
std::vector<Operands> every_pattern(int bits) {
  std::vector<Operands> all;
  for (uint64_t low = 0; low >> bits == 0; ++low)
    all.push_back({low | (low * 77 + 5) % (1 << bits) << bits});
  return all;
}

}  // namespace

TEST_CASE("cvt to fp8 rounds to nearest and saturates, and puts its first operand on top") {
  const Format format = GENERATE(e4m3, e5m2);
  const bool relu = GENERATE(false, true);
  const std::vector<double> numbers = numbers_of(format);
  REQUIRE(numbers.back() == (format.name == "e4m3" ? 448 : 57344));
  const auto pair = [&](double high, double low) {
    return nearest(numbers, high, relu) << 8 | nearest(numbers, low, relu);
  };
  const std::string start =
      fmt::format("cvt.rn.satfinite{}.{}x2", relu ? ".relu" : "", format.name);

  const std::vector<uint32_t> floats = hard_floats();
  std::vector<Operands> operands(floats.size());
  for (size_t i = 0; i < floats.size(); ++i)
    operands[i] = {floats[i], floats[floats.size() - 1 - i]};
  check_each(start + ".f32 d16, a32, b32;", operands, [&](const Operands& in, uint64_t got) {
    return got == pair(f32.value_of(in[0]), f32.value_of(in[1]));
  });
  check_each(start + ".f16x2 d16, a32;", every_pattern(16), [&](const Operands& in, uint64_t got) {
    return got == pair(f16.value_of(in[0] >> 16), f16.value_of(in[0]));
  });
}

TEST_CASE("cvt from fp8 is exact on every pattern") {
  const Format format = GENERATE(e4m3, e5m2);
  const bool relu = GENERATE(false, true);
  const auto is_right = [&](uint64_t byte, uint64_t half) {
    const double value = format.value_of(byte);
    if (std::isnan(value)) return half == 0x7fff;
    return identical(f16.value_of(half), relu && value <= 0 ? 0 : value);
  };
  check_each(fmt::format("cvt.rn{}.f16x2.{}x2 d32, a16;", relu ? ".relu" : "", format.name),
             every_pattern(8), [&](const Operands& in, uint64_t got) {
               return is_right(in[0], got & 0xffff) && is_right(in[0] >> 8, got >> 16);
             });
}

TEST_CASE("a form of fp8 that sm_90 lacks is not simulated") {
  const std::string ptx = GENERATE(
      "cvt.rn.e4m3x2.f32 %h0, %t, %t;", "cvt.rz.satfinite.e4m3x2.f32 %h0, %t, %t;",
      "cvt.rn.satfinite.e5m2x2.bf16x2 %h0, %t;", "cvt.rn.satfinite.f16x2.e4m3x2 %r0, 1;",
      "cvt.rn.e4m3.f32 %h0, %t;", "add.e5m2 %h0, 1, 1;",
      "mma.sync.aligned.m16n8k16.row.col.f16.e4m3.f16.f16 {%r2, %r3}, {%t, %t}, {%t}, {%t, %t};");
  const Case run;
  PtxKernel(ptx).run(nullptr, 32);
  INFO(ptx);
  CHECK(run.reports("unsimulated").size() == 1);
}

TEST_CASE("cuda_fp8.h and cuda_fp4.h give the same bits on the simulator as on the host") {
  const std::string build = GENERATE("optimised", "fast_math", "debug");
  // Not subnormals, which fast math flushes, nor NaN, whose sign the host's arithmetic keeps.
  std::vector<float> operands{0, -0.0F, INFINITY, -INFINITY};
  for (const uint32_t bits : hard_floats()) {
    const auto value = std::bit_cast<float>(bits);
    if (std::fabs(value) > 0x1p-19F && std::fabs(value) < 0x1p18F) operands.push_back(value);
  }
  const int size = int(operands.size());
  std::vector<uint32_t> expected(operands.size() * narrow_conversions);
  LAUNCHER(build, convert_narrow_floats_on_host)(operands.data(), expected.data(), size);

  const Case run;
  const Buffer<uint32_t> results(expected.size());
  LAUNCHER(build, convert_narrow_floats)(Buffer<float>(operands).data(), results.data(), size);
  INFO(build << " " << run.faults());
  const std::vector<uint32_t> got = results.read();
  const size_t right = std::ranges::mismatch(got, expected).in1 - got.begin();
  INFO("operand " << right / narrow_conversions << ", conversion " << right % narrow_conversions);
  CHECK(right == got.size());
}

}  // namespace fp8_test
