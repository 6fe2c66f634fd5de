// A double has more than twice a float's bits, so rounding a sum or a quotient to it first changes
// nothing.

#include "reference/vector/elementwise.hpp"

#include "core/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
namespace {

// Each step takes a whole multiple of b from the rest. The fused result is exact, and shorter by 51
// bits. Four vectors at a time hide the steps' latency.
template <bool Floored>
void remainders(const double* a, const double* b, double* result, std::int64_t count) {
  static_assert(HWY_NATIVE_FMA);
  constexpr int ways = 4;
  static_assert(ways * width <= vector_slack);
  for (std::int64_t first = 0; first < count; first += ways * width) {
    Doubles rest[ways], divisor[ways], reciprocal[ways];
#pragma GCC unroll 4
    for (int i = 0; i < ways; ++i) {
      const Doubles dividend = load(a + first + i * width);
      const Doubles size = hn::Abs(load(b + first + i * width));
      // No float is as large as 2^200, which so stands for infinity.
      divisor[i] = hn::IfThenElse(size > all(0x1p200), all(0x1p200), size);
      reciprocal[i] = all(1) / divisor[i];
      rest[i] = hn::Abs(dividend);
    }
    for (bool more = true; more;) {
      Which large = hn::FirstN(f64, 0);
#pragma GCC unroll 4
      for (int i = 0; i < ways; ++i) {
        rest[i] = hn::NegMulAdd(hn::Round(rest[i] * reciprocal[i]), divisor[i], rest[i]);
        large = hn::Or(large, hn::Abs(rest[i]) >= divisor[i]);
      }
      more = any(large);
    }
#pragma GCC unroll 4
    for (int i = 0; i < ways; ++i) {
      const Doubles dividend = load(a + first + i * width);
      const Doubles by = load(b + first + i * width);
      const Doubles size = hn::Abs(rest[i] + hn::IfThenElseZero(rest[i] < all(0), divisor[i]));
      Doubles remainder = hn::CopySignToAbs(size, dividend);
      if constexpr (Floored) {
        remainder = remainder + hn::IfThenElseZero(remainder * by < all(0), by);
        remainder = hn::CopySign(remainder, by);
      }
      store(remainder, result + first + i * width);
    }
  }
}

}  // namespace

void sums(const double* a, const double* b, double* result, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += width) store(load(a + i) + load(b + i), result + i);
}

void differences(const double* a, const double* b, double* result, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += width) store(load(a + i) - load(b + i), result + i);
}

void products(const double* a, const double* b, double* result, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += width) store(load(a + i) * load(b + i), result + i);
}

void quotients(const double* a, const double* b, double* result, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += width) store(load(a + i) / load(b + i), result + i);
}

void floored_remainders(const double* a, const double* b, double* result, std::int64_t count) {
  remainders<true>(a, b, result, count);
}

void truncated_remainders(const double* a, const double* b, double* result, std::int64_t count) {
  remainders<false>(a, b, result, count);
}

void exponentials(const double* a, const double* /*b*/, double* result, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += width) {
    const Doubles x = load(a + i);
    const Doubles power = exponential(hn::IfThenElse(x > all(700), all(700), x));
    store(hn::IfThenZeroElse(x < all(-700), power), result + i);
  }
}

}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();
