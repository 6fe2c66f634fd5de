// Highway, set up for the one kind of vector that has_vectors() looks for. Only the functions
// between HWY_BEFORE_NAMESPACE() and HWY_AFTER_NAMESPACE() use it, so the program starts on any
// processor. No other header may be included between those, and no such function may run at
// start-up.
#pragma once

#include "core/array.hpp"
#include "core/estimates.hpp"

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_AVX2
#elif defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#endif
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<double> f64;
inline constexpr hn::ScalableTag<std::uint64_t> u64;
inline constexpr hn::Rebind<float, decltype(f64)> f32_half;  // as many as there are doubles
using Doubles = hn::Vec<decltype(f64)>;
using Which = hn::Mask<decltype(f64)>;
constexpr std::int64_t width = hn::MaxLanes(f64);

HWY_INLINE Doubles all(double x) { return hn::Set(f64, x); }
HWY_INLINE Doubles load(const double* from) { return hn::LoadU(f64, from); }
HWY_INLINE void store(Doubles x, double* to) { hn::StoreU(x, f64, to); }
HWY_INLINE bool any(Which which) { return !hn::AllFalse(f64, which); }
HWY_INLINE Which is_nan(Doubles x) { return hn::Not(x == x); }  // NOLINT(misc-redundant-expression)
HWY_INLINE double largest(Doubles x) { return hn::GetLane(hn::MaxOfLanes(f64, x)); }

// Format::ulp and Format::round, for a float of up to 32 bits.
class Rounding {
 public:
  explicit Rounding(const Format& format)
      : format_(format), scale_(two_to(1 - format.precision)), top_(two_to(format.max_exponent)) {}

  HWY_INLINE Doubles ulp(Doubles x) const {
    const Doubles power = hn::And(x, all(infinity));
    return hn::Min(hn::Max(power, all(format_.min_normal())), all(top_)) * all(scale_);
  }

  HWY_INLINE Doubles round(Doubles x) const {
    if (format_.bytes == 4) return hn::PromoteTo(f64, hn::DemoteTo(f32_half, x));
    const Doubles shift = ulp(x) * all(0x1p52);
    const Doubles size = hn::Abs(x) + shift - shift;
    return hn::CopySignToAbs(hn::IfThenElse(size > all(format_.max()), all(infinity), size), x);
  }

 private:
  const Format format_;
  double scale_, top_;
};

// e^x to 1 ULP, with 0 for what is near underflow and e^706 for more than that.
HWY_INLINE Doubles exponential(Doubles x) {
  const Doubles power = hn::Exp(f64, hn::Min(hn::Max(x, all(-700)), all(706)));
  return hn::IfThenElse(is_nan(x), x, hn::IfThenZeroElse(x < all(-700), power));
}

}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();
