// The rule for sums, for vectors. Like core/simd.hpp, it is read once for each SIMD target.

#include "core/simd.hpp"
#include "reference/bound/sum_rule.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {

HWY_INLINE Doubles minimum(Doubles a, Doubles b) { return hn::Min(a, b); }
HWY_INLINE Doubles maximum(Doubles a, Doubles b) { return hn::Max(a, b); }
HWY_INLINE Doubles root(Doubles x) { return hn::Sqrt(x); }
#include "reference/bound/sum_rule.inc"

}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
