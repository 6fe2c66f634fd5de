// What all the SIMD code uses. Like the headers that include it, it is read once for each SIMD
// target, and so has no guard. Only the functions between HWY_BEFORE_NAMESPACE() and
// HWY_AFTER_NAMESPACE() have vector instructions, so the program starts on any processor. No header
// that other code shares may be included between those, and no such function may run at start-up.

#include <numbers>

#include "core/array.hpp"
#include "core/estimates.hpp"
#include "core/simd_targets.hpp"
// After that.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<double> f64;
inline constexpr hn::ScalableTag<std::uint64_t> u64;
inline constexpr hn::Rebind<float, decltype(f64)> f32_half;  // as many as there are doubles
inline constexpr hn::ScalableTag<float> f32;
inline constexpr hn::ScalableTag<std::int32_t> i32;
using Doubles = hn::Vec<decltype(f64)>;
using Floats = hn::Vec<decltype(f32)>;
using Mask = hn::Mask<decltype(f64)>;
constexpr std::int64_t width = hn::MaxLanes(f64);
constexpr std::int64_t f32_width = hn::MaxLanes(f32);

HWY_INLINE Doubles splat(double x) { return hn::Set(f64, x); }
HWY_INLINE Doubles load(const double* from) { return hn::LoadU(f64, from); }
HWY_INLINE void store(Doubles x, double* to) { hn::StoreU(x, f64, to); }
HWY_INLINE bool any(Mask which) { return !hn::AllFalse(f64, which); }
HWY_INLINE Mask is_nan(Doubles x) { return hn::Not(x == x); }  // NOLINT(misc-redundant-expression)
HWY_INLINE double sum_of(Doubles x) { return hn::GetLane(hn::SumOfLanes(f64, x)); }
HWY_INLINE double largest(Doubles x) { return hn::GetLane(hn::MaxOfLanes(f64, x)); }

// Format::ulp and Format::round, for a float of up to 32 bits.
class Rounding {
 public:
  explicit Rounding(const Format& format)
      : format_(format), scale_(two_to(1 - format.precision)), top_(two_to(format.max_exponent)) {}

  HWY_INLINE Doubles ulp(Doubles x) const {
    const Doubles power = hn::And(x, splat(infinity));
    return hn::Min(hn::Max(power, splat(format_.min_normal())), splat(top_)) * splat(scale_);
  }

  HWY_INLINE Doubles round(Doubles x) const {
    if (format_.bytes == 4) return hn::PromoteTo(f64, hn::DemoteTo(f32_half, x));
    const Doubles shift = ulp(x) * splat(0x1p52);
    const Doubles magnitude = hn::Abs(x) + shift - shift;
    return hn::CopySignToAbs(
        hn::IfThenElse(magnitude > splat(format_.max()), splat(infinity), magnitude), x);
  }

 private:
  const Format format_;
  double scale_, top_;
};

// e^x for x from -700 to 700, with an error below 2^-46 as far as a float reaches. That is three
// times as quick as Highway's own, which gives all 53 bits.
HWY_INLINE Doubles exponential(Doubles x) {
  const Doubles shift = splat(0x1.8p52 + 1023);
  const Doubles shifted = hn::MulAdd(x, splat(std::numbers::log2e), shift);
  const Doubles r = hn::NegMulAdd(shifted - shift, splat(std::numbers::ln2), x);
  const Doubles square = r * r;
  // Taylor's series as far as r^11, in its even and odd halves.
  Doubles even = splat(1.0 / 3628800);
  Doubles odd = splat(1.0 / 39916800);
  constexpr double factorials[] = {40320, 362880, 720, 5040, 24, 120, 2, 6, 1, 1};
#pragma GCC unroll 5
  for (int i = 0; i < 10; i += 2) {
    even = hn::MulAdd(even, square, splat(1 / factorials[i]));
    odd = hn::MulAdd(odd, square, splat(1 / factorials[i + 1]));
  }
  return hn::MulAdd(odd, r, even) * hn::BitCast(f64, hn::ShiftLeft<52>(hn::BitCast(u64, shifted)));
}

}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
