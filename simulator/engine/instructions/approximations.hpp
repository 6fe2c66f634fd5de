// What the approximate instructions return, one value at a time. All of it is inlined and has no
// branches, so that a loop over a warp vectorises.
//
// The PTX manual gives each instruction's largest error, and not its bits. So each result here is
// the true value with a pseudo-random error inside that limit. As on hardware, the error depends on
// the operands alone. Only IEEE operations are used, so every host gives the same bits.
//
// CUDA's libraries are accurate with the hardware's real errors, and not with every error that the
// manual allows. That limits the errors here in two ways:
// - expf, tanhf and others have little to spare, so ex2, rcp, rsqrt and sqrt stay within 1 ULP.
// - The 16-bit functions, such as hlog and __hdiv, round one of these results and expect to get
//   the correctly rounded value. The error is left out wherever it could spoil that.
#pragma once

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

#include "simulator/engine/instructions/float_bits.hpp"

namespace opsweep::sim::approx {
namespace detail {

[[gnu::always_inline]] inline uint32_t hash(uint32_t key) {
  key *= 0x9e3779b1;
  return (key ^ key >> 15) * 0x85ebca6b;
}

// `key`, or 0. A compiler would turn a conditional into two copies of the code that follows.
[[gnu::always_inline]] inline uint32_t unless(bool condition, uint32_t key) {
  return key & (uint32_t{condition} - 1);
}

// `a` with a magnitude of at most `limit`, which a NaN gets too.
[[gnu::always_inline]] inline float limited(float a, float limit) {
  return f32_of(std::min(bits_of(a) & ~f32_sign, bits_of(limit)) | (bits_of(a) & f32_sign));
}

// From -1 to 1, and 0 for the key 0.
[[gnu::always_inline]] inline double noise(uint32_t key) { return int32_t(hash(key)) * 0x1p-31; }

// Whether an f16 or a bf16 could hold this mantissa.
[[gnu::always_inline]] inline bool is_short(float a) { return (bits_of(a) & ~tf32_bits) == 0; }

// Rounds to one of the two nearest numbers of `digits` bits. In each gap between two such numbers,
// the point at which it starts to round up is moved from the middle, by up to 1 / `narrowing` of
// half the gap. So the error is below (1 + 1 / narrowing) / 2 ULP. The rounding is monotonic, keeps
// exact values, and commutes with negation and with scaling by 2. `value` is not a NaN.
template <int digits, int narrowing = 1>
[[gnu::always_inline]] inline double round_unevenly(double value, bool to_nearest = false) {
  constexpr int dropped = 53 - digits;
  constexpr uint32_t fraction_mask = (1U << (digits - 1)) - 1;
  const uint32_t key =
      unless(to_nearest, (uint32_t(bits_of(value) >> dropped) & fraction_mask) + 1);
  const uint32_t bias = uint32_t(int32_t(hash(key)) / narrowing) + 0x80000000;
  const uint64_t aligned = uint64_t{bias} << 32 >> (64 - dropped);
  return std::bit_cast<double>((bits_of(value) + aligned) >> dropped << dropped);
}

// c[0] + c[1] x + c[2] x^2 + ...
template <size_t terms>
[[gnu::always_inline]] inline double polynomial(double x, const std::array<double, terms>& c) {
  return [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
    double sum = c[terms - 1];
    ((sum = sum * x + c[terms - 2 - i]), ...);
    return sum;
  }
  (std::make_index_sequence<terms - 1>{});
}

// 2^x = scale * (1 + excess), to 2^-31, for |x| < 1000. The series is that of e^t - 1.
struct Power {
  double scale, excess;
};

[[gnu::always_inline]] inline Power power_of_two(double x) {
  constexpr double shift = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const double shifted = x + shift;
  const double t = (x - (shifted - shift)) * std::numbers::ln2;
  constexpr std::array series{1.0,       1.0 / 2,   1.0 / 6,    1.0 / 24,
                              1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320};
  return {std::bit_cast<double>((bits_of(shifted) + 1023) << 52), t * polynomial(t, series)};
}

// 2^f - 1 for |f| <= 1/2, in 128ths of the ULP of 2^f. It is good to a tenth of that ULP, and needs
// no doubles, which halve a vector. `whole` takes the bulk of the series' first term exactly.
[[gnu::always_inline]] inline int32_t excess_in_fixed_point(float f) {
  constexpr double ln2 = std::numbers::ln2;
  constexpr auto series = [] {
    std::array<float, 9> terms{};
    double term = ln2;
    for (int n = 2; n < 9; ++n) terms[n] = float(term *= ln2 / n);
    terms[1] = float(ln2 - float(ln2));
    return terms;
  }();
  float rest = series[8];
#pragma GCC unroll 7
  for (int n = 7; n > 0; --n) rest = std::fma(rest, f, series[n]);
  const float units = f * f32_of(bits_of(0x1p30F) + (bits_of(f) >> 31 << 23));
  const float whole = std::trunc(units * float(ln2));
  return int32_t(whole) +
         int32_t(std::floor(std::fma(units, rest, std::fma(units, float(ln2), -whole))));
}

// Of |a|. From 20 on, it is 1 in a double.
[[gnu::always_inline]] inline double tanh_of(float a) {
  const Power power = power_of_two(2 * std::numbers::log2e * std::fabs(limited(a, 20)));
  const double less_one = power.scale * power.excess + (power.scale - 1);
  return less_one / (less_one + 2);
}

// For a positive finite a = 2^e m, with m within a factor of sqrt(2) of 1. The series is that of
// ln(m) = 2 atanh(s), where s = (m - 1) / (m + 1).
[[gnu::always_inline]] inline double log2_of(double a) {
  const int32_t exponent = int32_t(bits_of(a * std::numbers::sqrt2) >> 52) - 1023;
  const double m = std::bit_cast<double>(bits_of(a) - (uint64_t(exponent) << 52));
  const double s = (m - 1) / (m + 1);
  constexpr std::array series{1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13};
  return exponent + 2 * std::numbers::log2e * s * polynomial(s * s, series);
}

// sin(2 pi turns), to 2^-30.
[[gnu::always_inline]] inline double sine_of_turns(double turns) {
  const double part = turns - std::nearbyint(turns);
  const double folded = std::fabs(part) > 0.25 ? std::copysign(0.5, part) - part : part;
  const double t = 2 * std::numbers::pi * folded;
  constexpr std::array series{1.0,          -1.0 / 6,        1.0 / 120,       -1.0 / 5040,
                              1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800};
  return t * polynomial(t * t, series);
}

// sin(|a| + 2 pi phase). The angle is off by up to 2^-24 of itself, as if it were reduced in f32,
// and the result by up to 2^-23 more. That makes 2^-21.5 at pi, where CUDA allows __sinf 2^-21.41;
// 2^-20.8 at 2 pi, where the manual allows 2^-20.5; and 2^-15.7 at 100 pi, where it allows 2^-14.7.
[[gnu::always_inline]] inline float wave(float a, double phase) {
  const float angle = std::fabs(a);
  const uint32_t key = hash(bits_of(angle));
  const double turns = angle * (1 + noise(key) * 0x1p-24) * (std::numbers::inv_pi / 2);
  const float reach = limited(angle, 0x1p-23F);
  const auto result = float(sine_of_turns(turns + phase) + noise(~key) * reach);
  return result > 1 ? 1 : result < -1 ? -1 : result;
}

// 0.75 ULP keeps a product with it within the 2 ULP of div.approx and div.full.
[[gnu::always_inline]] inline double reciprocal(float a) {
  return round_unevenly<24, 2>(1 / double{a}, is_short(a));
}

// An operand at which the hardware's result is known not to be the nearest f32.
struct KnownError {
  uint32_t operand;
  int32_t ulps;  // away from zero
};

template <size_t count>
[[gnu::always_inline]] inline float with_known_errors(float a, float result,
                                                      const std::array<KnownError, count>& known) {
  return [&]<size_t... i>(std::index_sequence<i...>) __attribute__((always_inline)) {
    return f32_of(
        (bits_of(result) + ... + (-uint32_t{bits_of(a) == known[i].operand} & known[i].ulps)));
  }
  (std::make_index_sequence<count>{});
}

// CUDA's f16 functions are tuned to the hardware's ex2 and lg2, and on a few inputs they are wrong
// unless these err as the hardware does. Each entry is the least error with which the function
// beside it is correctly rounded, at the f16 with those bits.
inline constexpr std::array<KnownError, 9> ex2_errors{{{0xc0717899, -1},    // hexp, c13b
                                                       {0xc088f743, -1},    // hexp, c1ef
                                                       {0xb9b8c000, -1},    // hexp2, 8dc6
                                                       {0xbbf30000, -1},    // hexp2, 9f98
                                                       {0xbdeae000, -1},    // hexp2, af57
                                                       {0x3f8158fb, 1},     // hexp10, 34de
                                                       {0xbbc49dda, 1},     // hexp10, 9766
                                                       {0xbc10b624, -1},    // hexp10, 9972
                                                       {0xbd993953, -1}}};  // hexp10, a5c4
inline constexpr std::array<KnownError, 7> lg2_errors{{{0x3ac1a000, -1},    // hlog, 160d
                                                       {0x3b26a000, -1},    // hlog, 1935
                                                       {0x3baf0000, -1},    // hlog, 1d78
                                                       {0x3f7fc000, -3},    // hlog, 3bfe
                                                       {0x3f816000, 105},   // hlog, 3c0b
                                                       {0x440a2000, -1},    // hlog, 6051
                                                       {0x40448000, -1}}};  // hlog10, 4224

[[gnu::always_inline]] inline float unless_nan(float a, float result) {
  return std::isnan(a) ? f32_of(f32_nan) : result;
}

}  // namespace detail

// Within 0.75 ULP, known errors apart. The manual allows 2, but at 1 erfcf would pass its 4 ULP.
// This is round_unevenly in fixed point, with a narrowing of 3. A result within 3 ULP of a tie
// between two 16-bit numbers, at which its last 12 bits are 0, is rounded to nearest.
[[gnu::always_inline]] inline float ex2(float a) {
  using namespace detail;
  const float x = limited(a, 200);
  const float integer = std::nearbyint(x);
  const int32_t excess = excess_in_fixed_point(x - integer);
  const int32_t gap = excess >> 7;
  const int32_t move = (int32_t(hash(unless(((gap + 3) & 0xfff) < 6, gap))) >> 16) * 21 >> 15;
  const float power = f32_of(bits_of(1.0F) + ((excess + 64 + move) >> 7));
  // In two steps, since 2^integer may not be a normal float.
  const auto exponent = int32_t(integer);
  const auto two_to = [](int32_t n) { return f32_of(uint32_t(n + 127) << 23); };
  return unless_nan(a, with_known_errors(a, power, ex2_errors) * two_to(exponent >> 1) *
                           two_to(exponent - (exponent >> 1)));
}

// Off by up to 2^-23 before it is rounded, but never in its sign. The manual allows 2^-22, which is
// absolute from 0.5 to 2 and relative elsewhere.
[[gnu::always_inline]] inline float lg2(float a) {
  using namespace detail;
  const double exact = log2_of(a);
  const double reach = std::fabs(exact) < 0x1p-22 ? std::fabs(exact) / 2 : 0x1p-23;
  const auto result = float(exact + noise(unless(is_short(a), bits_of(a))) * reach);
  const float special = a == 0 ? -INFINITY : a > 0 ? a : f32_of(f32_nan);
  return a > 0 && a < INFINITY ? with_known_errors(a, result, lg2_errors) : special;
}

[[gnu::always_inline]] inline float sin(float a) {
  return canonical(f32_of(bits_of(detail::wave(a, 0)) ^ (bits_of(a) & f32_sign)));
}

[[gnu::always_inline]] inline float cos(float a) { return canonical(detail::wave(a, 0.25)); }

// Off by up to 2^-12 of itself; the manual allows 2^-11. The error fades where tanh(a) nears a or
// 1. htanh rounds this to bf16, so a bf16 operand gets no error that would change that rounding.
[[gnu::always_inline]] inline float tanh(float a) {
  using namespace detail;
  const double exact = tanh_of(a);
  const double reach = std::min(exact * std::min(exact * exact, 0x1p-12), 1 - exact);
  const auto nearest = float(exact);
  const auto moved = float(exact + noise(bits_of(a) & ~f32_sign) * reach);
  const bool is_bf16 = (bits_of(a) & 0xffff) == 0;
  const bool rounds_apart = Bf16::narrow(moved) != Bf16::narrow(nearest);
  const bool spoils = is_bf16 & rounds_apart;
  return unless_nan(a, std::copysign(spoils ? nearest : moved, a));
}

// Within 0.75 ULP; the manual allows 1.
[[gnu::always_inline]] inline float rcp(float a) {
  return detail::unless_nan(a, float(detail::reciprocal(a)));
}

// Within 1 ULP, which is at most the 2^-23 that the manual allows sqrt. It allows rsqrt 2^-22.9.
[[gnu::always_inline]] inline float sqrt(float a) {
  return canonical(float(detail::round_unevenly<24>(std::sqrt(double{a}), detail::is_short(a))));
}

[[gnu::always_inline]] inline float rsqrt(float a) {
  return canonical(
      float(detail::round_unevenly<24>(1 / std::sqrt(double{a}), detail::is_short(a))));
}

// a * (1 / b), with operands scaled so that the reciprocal neither overflows nor underflows.
[[gnu::always_inline]] inline float div_full(float a, float b) {
  return canonical(float(a * detail::reciprocal(b)));
}

// The same, but the reciprocal of a |b| past 2^126 is flushed to zero.
[[gnu::always_inline]] inline float div(float a, float b) {
  return div_full(a, std::fabs(b) > 0x1p126F ? std::copysign(INFINITY, b) : b);
}

// For f16 and bf16, which have 11 and 8 digits. Each is within 1 ULP, and so within the manual's
// 2^-9.9 and 2^-7 for ex2, which are relative, and its 2^-10.987 and 2^-8 for tanh.
template <int digits>
[[gnu::always_inline]] inline float ex2_half(float a) {
  using namespace detail;
  const Power power = power_of_two(limited(a, 200));
  return unless_nan(a, float(round_unevenly<digits>(power.scale + power.scale * power.excess)));
}

template <int digits>
[[gnu::always_inline]] inline float tanh_half(float a) {
  const double exact = detail::tanh_of(a);
  const auto result = float(detail::round_unevenly<digits>(exact, std::fabs(a) < 0x1p-12F));
  return detail::unless_nan(a, std::copysign(result, a));
}

// rcp and rsqrt as .approx.ftz.f64, which read and write only the upper 32 bits. The manual gives
// no limit, and the result is within 1 ULP of those bits.
template <double (*function)(double)>
[[gnu::always_inline]] inline uint64_t in_upper_word(uint64_t bits) {
  constexpr uint64_t upper = 0xffffffff00000000;
  const auto flush = [](uint64_t a) { return (a << 1 >> 53) == 0 ? a >> 63 << 63 : a; };
  const double exact = function(std::bit_cast<double>(flush(bits & upper)));
  return std::isnan(exact) ? upper << 1 >> 1 : flush(bits_of(detail::round_unevenly<21>(exact)));
}

}  // namespace opsweep::sim::approx
