#define HWY_TARGET_INCLUDE "core/simd.cpp"
#include "core/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

template <class Stored, class Tag>
HWY_INLINE hn::Vec<Tag> widened(Tag tag, const void* from) {
  const auto stored = hn::LoadU(hn::Rebind<Stored, Tag>(), static_cast<const Stored*>(from));
  if constexpr (std::is_same_v<Stored, hn::TFromD<Tag>>) {
    return stored;
  } else if constexpr (sizeof(hn::TFromD<Tag>) == 2 * sizeof(Stored)) {
    return hn::PromoteTo(tag, stored);
  } else {
    return hn::PromoteTo(tag, hn::PromoteTo(f32_half, stored));
  }
}

template <class Stored, class To>
void widen_as(const Array& array, const StridedRange& where, To* to) {
  constexpr std::int64_t bytes = sizeof(Stored);
  constexpr hn::ScalableTag<To> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag);
  const auto [first, length, step] = where;
  const std::byte* const from = array.bytes().data() + first * bytes;
  std::int64_t i = 0;
  if (step == 1) {
#pragma GCC unroll 4
    for (; i + lanes <= length; i += lanes)
      hn::StoreU(widened<Stored>(tag, from + i * bytes), tag, to + i);
  }
  for (const Format format = array.format(); i < length; ++i)
    to[i] = static_cast<To>(format.to_double(load_bits(from + i * step * bytes, bytes)));
}

template <class To>
void widen_any(const Array& array, const StridedRange& where, To* to) {
  if (array.dtype() == DType::f32) return widen_as<float>(array, where, to);
  if (array.dtype() == DType::f16) return widen_as<hwy::float16_t>(array, where, to);
  if (array.dtype() == DType::bf16) return widen_as<hwy::bfloat16_t>(array, where, to);
  throw std::logic_error("this dtype has no SIMD path");
}

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::simd {

void widen(const Array& array, const StridedRange& where, double* to) {
  OPSWEEP_SIMD(widen_any<double>)(array, where, to);
}

void widen(const Array& array, const StridedRange& where, float* to) {
  OPSWEEP_SIMD(widen_any<float>)(array, where, to);
}

}  // namespace opsweep::simd
#endif
