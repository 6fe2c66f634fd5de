// Distances need doubles. Whether a result is correctly rounded or special is decided on floats,
// twice as many at a time.

#include "harness/judge/measure.hpp"

#define HWY_TARGET_INCLUDE "harness/judge/measure.cpp"
#include "core/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

// A result passes only below this share of its bound. The margin is chosen to be far larger than an
// estimate's own error.
constexpr double clear_pass = 1 - 0x1p-16;

using HalfFloats = hn::Vec<decltype(f32_half)>;
using Counts = hn::Vec<decltype(i32)>;

// 1 / x for a power of two, and -infinity for infinity.
HWY_INLINE Doubles inverse(Doubles x) {
  return hn::BitCast(f64, hn::Set(u64, Bits{2046} << 52) - hn::BitCast(u64, x));
}

// With its operands in this order, the maximum passes over a NaN on x86-64 as it does on aarch64.
template <class Vector>
HWY_INLINE void raise(Vector& most, Vector x) {
  most = hn::Max(x, most);
}

// Away from zero, so that a fraction which is past a bin's edge stays past it.
HWY_INLINE HalfFloats rounded_up(Doubles x) {
  const auto dropped = hn::Set(u64, (Bits{1} << 29) - 1);
  return hn::DemoteTo(f32_half,
                      hn::BitCast(f64, hn::AndNot(dropped, hn::BitCast(u64, x) + dropped)));
}

HWY_INLINE auto same_bits(Floats a, Floats b) {
  return hn::RebindMask(f32, hn::BitCast(i32, a) == hn::BitCast(i32, b));
}

HWY_INLINE Counts minus_ones(hn::Mask<decltype(f32)> which) {
  return hn::BitCast(i32, hn::VecFromMask(f32, which));
}

// `places` is a derived bound that is the same number of ULPs for all.
enum class Bound { none, places, derived, tolerance };

template <Bound Kind, bool Single>
class Measurer {
 public:
  Measurer(const Results& results, const Estimates& estimates, const Accuracy& accuracy)
      : results_(results),
        estimates_(estimates),
        rounding_(Single ? format_of(DType::f32) : results.format),
        least_(results.format.min_normal()),
        ulp_of_one_(results.format.ulp(1)),
        per_place_(1 / estimates.common_ulps),
        tolerance_(accuracy.tolerance.value_or(Tolerance())),
        poison_(results.poison.value_or(0)),
        has_poison_(results.poison ? -1 : 0),
        signed_zero_(estimates.any_zero_sign || accuracy.any_zero_sign ? 0.0F : -0.0F) {}

  HWY_INLINE Measures run() const {
    const Doubles zero = splat(0);
    const Counts none = hn::Zero(i32);
    Totals totals{zero, zero, zero, zero, hn::Zero(f32), none, none, none};
    const double no_atol[f32_width] = {};
    double common_ulps[f32_width];
    std::fill_n(common_ulps, f32_width, estimates_.common_ulps);
    const std::int64_t atol_step = estimates_.atol != nullptr ? f32_width : 0;
    const std::int64_t budget_step = estimates_.ulps != nullptr ? f32_width : 0;
    Place at{results_.got, estimates_.exact, atol_step != 0 ? estimates_.atol : no_atol,
             budget_step != 0 ? estimates_.ulps : common_ulps};
    const std::int64_t size = estimates_.where.length;
    std::int64_t i = 0;
    for (; i + f32_width <= size; i += f32_width) {
      __builtin_prefetch(results_.ahead[0] + i * sizeof(float));
      __builtin_prefetch(results_.ahead[1] + i * sizeof(float));
      step(at, i, totals);
      at = {at.got + f32_width, at.exact + f32_width, at.atol + atol_step, at.budget + budget_step};
    }
    if (i < size) {
      // Lanes past the end are zeros, which pass and count for nothing.
      float got[f32_width] = {};
      double exact[f32_width] = {}, atol[f32_width] = {};
      for (std::int64_t k = 0; k < size - i; ++k)
        got[k] = at.got[k], exact[k] = at.exact[k], atol[k] = at.atol[k];
      step({got, exact, atol, at.budget}, i, totals);
    }
    const double used = hn::GetLane(hn::MaxOfLanes(f32, totals.used));
    return {hn::AllTrue(i32, totals.doubts == none) && used < clear_pass,
            -hn::GetLane(hn::SumOfLanes(i32, totals.not_judged)),
            -hn::GetLane(hn::SumOfLanes(i32, totals.inexact)),
            largest(totals.ulps),
            used,
            largest(totals.relative),
            largest(totals.absolute),
            largest(totals.widest)};
  }

 private:
  static constexpr bool has_atol = Kind == Bound::derived || Kind == Bound::tolerance;

  struct Place {
    const float* got;
    const double *exact, *atol, *budget;
  };

  struct Totals {
    Doubles ulps, relative, absolute, widest;
    Floats used;
    Counts doubts, inexact, not_judged;
  };

  struct Half {
    HalfFloats rounded, used;
    Counts not_judged;
  };

  // Where the rounded result is not finite, `ulps` and `used` come out as NaN or -infinity.
  HWY_INLINE Half distances(const Place& at, std::int64_t lane, double* ulps_to,
                            Totals& totals) const {
    const Doubles exact = load(at.exact + lane);
    const Doubles got = hn::PromoteTo(f64, hn::LoadU(f32_half, at.got + lane));
    const Doubles rounded =
        Single ? hn::PromoteTo(f64, hn::DemoteTo(f32_half, exact)) : rounding_.round(exact);
    Half half{hn::DemoteTo(f32_half, Single ? exact : rounded), hn::Zero(f32_half), hn::Zero(i32)};
    const Doubles ulp =
        hn::Max(hn::And(rounded, splat(infinity)), splat(least_)) * splat(ulp_of_one_);
    Doubles error = hn::Abs(got - exact);
    if constexpr (has_atol) {
      const Doubles atol = load(at.atol + lane);
      const Doubles not_judged = hn::VecFromMask(f64, atol == splat(infinity));
      raise(totals.widest,
            hn::AndNot(not_judged, hn::IfThenElseZero(atol + atol >= hn::Abs(exact), atol)));
      half.not_judged = hn::BitCast(i32, not_judged);
      error = hn::Or(error, not_judged);  // a NaN
    }
    const Doubles ulps = error * inverse(ulp);
    store(ulps, ulps_to + lane);
    raise(totals.ulps, ulps);
    if constexpr (Kind == Bound::none) return half;

    const Doubles inexact = hn::IfThenZeroElse(got == rounded, error);
    raise(totals.absolute, inexact);
    raise(totals.relative, inexact / hn::Abs(exact));
    if constexpr (Kind == Bound::places) {
      half.used = rounded_up((ulps - splat(0.5)) * splat(per_place_));
    } else {
      const Doubles slack = hn::MulAdd(load(at.budget + lane), ulp, load(at.atol + lane));
      if constexpr (Kind == Bound::derived) {
        half.used = rounded_up(hn::NegMulAdd(splat(0.5), ulp, error) / slack);
      } else {
        const Doubles bound =
            hn::MulAdd(splat(tolerance_.rtol), hn::Abs(exact), splat(tolerance_.atol));
        const Mask tolerated = hn::And(slack > splat(0), ulp < splat(infinity));
        half.used = rounded_up(hn::IfThenElse(tolerated, error / bound, splat(infinity)));
      }
    }
    return half;
  }

  HWY_INLINE void step(const Place& at, std::int64_t i, Totals& totals) const {
    const Half low = distances(at, 0, results_.ulps + i, totals);
    const Half high = distances(at, width, results_.ulps + i, totals);
    const Floats got = hn::LoadU(f32, at.got);
    const Floats rounded = hn::Combine(f32, high.rounded, low.rounded);
    // Adding 0 takes the sign from a zero, and adding -0 does not.
    const Floats zero = hn::Set(f32, signed_zero_);
    auto settled =
        hn::Or(same_bits(got + zero, rounded + zero), hn::And(hn::IsNaN(got), hn::IsNaN(rounded)));
    if constexpr (has_atol) {
      const Counts not_judged = hn::ConcatEven(i32, high.not_judged, low.not_judged);
      totals.not_judged = totals.not_judged + not_judged;
      settled = hn::Or(settled, hn::MaskFromVec(hn::BitCast(f32, not_judged)));
    }
    const Counts poisoned = minus_ones(same_bits(got, hn::Set(f32, poison_)));
    auto plain = settled;
    if constexpr (Kind != Bound::none) {
      const Floats used = hn::IfThenZeroElse(settled, hn::Combine(f32, high.used, low.used));
      hn::StoreU(used, f32, results_.used + i);
      raise(totals.used, used);
      totals.inexact = totals.inexact + minus_ones(hn::Not(settled));
      const auto differs = hn::Or(got<rounded, got> rounded);
      plain = hn::Or(plain, hn::And(differs, used > hn::Set(f32, -static_cast<float>(infinity))));
    }
    totals.doubts = hn::Or(totals.doubts, hn::Or(hn::And(poisoned, hn::Set(i32, has_poison_)),
                                                 minus_ones(hn::Not(plain))));
  }

  const Results results_;
  const Estimates estimates_;
  const Rounding rounding_;
  const double least_, ulp_of_one_, per_place_;
  const Tolerance tolerance_;
  const float poison_;
  const std::int32_t has_poison_;
  const float signed_zero_;
};

template <Bound Kind>
Measures measure_by(const Results& results, const Estimates& estimates, const Accuracy& accuracy) {
  if (results.format.bytes == 4) return Measurer<Kind, true>(results, estimates, accuracy).run();
  return Measurer<Kind, false>(results, estimates, accuracy).run();
}

Measures measure(const Results& results, const Estimates& estimates, const Accuracy& accuracy) {
  const bool varies = estimates.atol != nullptr || estimates.ulps != nullptr;
  const auto by = !varies && estimates.common_ulps == 0 ? measure_by<Bound::none>
                  : accuracy.tolerance                  ? measure_by<Bound::tolerance>
                  : varies                              ? measure_by<Bound::derived>
                                                        : measure_by<Bound::places>;
  return by(results, estimates, accuracy);
}

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::simd {

Measures measure(const Results& results, const Estimates& estimates, const Accuracy& accuracy) {
  return OPSWEEP_SIMD(measure)(results, estimates, accuracy);
}

}  // namespace opsweep::simd
#endif
