// A double has more than twice a float's bits, so rounding a sum or a quotient to it first changes
// nothing.

#include "reference/simd/elementwise.hpp"

#define HWY_TARGET_INCLUDE "reference/simd/elementwise.cpp"
#include "core/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

// Each step takes an integer multiple of b from the rest. The fused result is exact, and shorter by
// 51 bits. Several vectors at a time hide the steps' latency.
template <bool Floored, int Ways>
HWY_INLINE void some_remainders(const double* a, const double* b, double* result) {
  static_assert(HWY_NATIVE_FMA);
  Doubles rest[Ways], divisor[Ways], reciprocal[Ways];
#pragma GCC unroll 4
  for (int i = 0; i < Ways; ++i) {
    const Doubles dividend = load(a + i * width);
    const Doubles magnitude = hn::Abs(load(b + i * width));
    // No float is as large as 2^200, which so stands for infinity.
    divisor[i] = hn::IfThenElse(magnitude > splat(0x1p200), splat(0x1p200), magnitude);
    reciprocal[i] = splat(1) / divisor[i];
    rest[i] = hn::Abs(dividend);
  }
  for (bool more = true; more;) {
    Mask large = hn::FirstN(f64, 0);
#pragma GCC unroll 4
    for (int i = 0; i < Ways; ++i) {
      rest[i] = hn::NegMulAdd(hn::Round(rest[i] * reciprocal[i]), divisor[i], rest[i]);
      large = hn::Or(large, hn::Abs(rest[i]) >= divisor[i]);
    }
    more = any(large);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Ways; ++i) {
    const Doubles dividend = load(a + i * width);
    const Doubles by = load(b + i * width);
    const Doubles magnitude = hn::Abs(rest[i] + hn::IfThenElseZero(rest[i] < splat(0), divisor[i]));
    Doubles remainder = hn::CopySignToAbs(magnitude, dividend);
    if constexpr (Floored) {
      remainder = remainder + hn::IfThenElseZero(remainder * by < splat(0), by);
      remainder = hn::CopySign(remainder, by);
    }
    store(remainder, result + i * width);
  }
}

template <bool Floored>
void remainders(const double* a, const double* b, double* result, std::int64_t count) {
  std::int64_t i = 0;
  for (; i + 4 * width <= count; i += 4 * width)
    some_remainders<Floored, 4>(a + i, b + i, result + i);
  for (; i < count; i += width) some_remainders<Floored, 1>(a + i, b + i, result + i);
}

HWY_INLINE Doubles any_exponential(Doubles x) {
  const Doubles power = exponential(hn::IfThenElse(x > splat(700), splat(700), x));
  return hn::IfThenZeroElse(x < splat(-700), power);
}

void apply(Elementwise operation, const double* a, const double* b, double* result,
           std::int64_t count) {
  const auto each = [=](auto at) HWY_ATTR {
    for (std::int64_t i = 0; i < count; i += width) store(at(i), result + i);
  };
  switch (operation) {
    case Elementwise::add: return each([=](auto i) HWY_ATTR { return load(a + i) + load(b + i); });
    case Elementwise::sub: return each([=](auto i) HWY_ATTR { return load(a + i) - load(b + i); });
    case Elementwise::mul: return each([=](auto i) HWY_ATTR { return load(a + i) * load(b + i); });
    case Elementwise::div: return each([=](auto i) HWY_ATTR { return load(a + i) / load(b + i); });
    case Elementwise::exp:
      return each([=](auto i) HWY_ATTR { return any_exponential(load(a + i)); });
    case Elementwise::mod: return remainders<true>(a, b, result, count);
    case Elementwise::fmod: return remainders<false>(a, b, result, count);
    case Elementwise::none: return;
  }
}

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::simd {

void apply(Elementwise operation, const double* a, const double* b, double* result,
           std::int64_t count) {
  OPSWEEP_SIMD(apply)(operation, a, b, result, count);
}

}  // namespace opsweep::simd
#endif
