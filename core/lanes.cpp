#include "core/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
namespace {

template <class Stored>
HWY_INLINE Doubles widened(const void* from) {
  const auto stored =
      hn::LoadU(hn::Rebind<Stored, decltype(f64)>(), static_cast<const Stored*>(from));
  if constexpr (std::is_same_v<Stored, float>) {
    return hn::PromoteTo(f64, stored);
  } else {
    return hn::PromoteTo(f64, hn::PromoteTo(f32_half, stored));
  }
}

template <class Stored>
void widen_as(const Array& array, const Stretch& where, double* to) {
  constexpr std::int64_t bytes = sizeof(Stored);
  const auto [first, length, step] = where;
  const std::byte* const from = array.bytes().data() + first * bytes;
  std::int64_t i = 0;
  if (step == 1) {
    for (; i + 4 * width <= length; i += 4 * width) {
      // The next stretch is most likely the one that follows.
      __builtin_prefetch(from + i * bytes + 4096);
#pragma GCC unroll 4
      for (std::int64_t k = 0; k < 4 * width; k += width)
        store(widened<Stored>(from + (i + k) * bytes), to + i + k);
    }
    for (; i + width <= length; i += width) store(widened<Stored>(from + i * bytes), to + i);
  }
  for (const Format format = array.format(); i < length; ++i)
    to[i] = format.to_double(load_bits(from + i * step * bytes, bytes));
}

void widen_any(const Array& array, const Stretch& where, double* to) {
  if (array.dtype() == DType::f32) return widen_as<float>(array, where, to);
  if (array.dtype() == DType::f16) return widen_as<hwy::float16_t>(array, where, to);
  widen_as<hwy::bfloat16_t>(array, where, to);
}

}  // namespace
}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();

void opsweep::lanes::widen(const Array& array, const Stretch& where, double* to) {
  widen_any(array, where, to);
}
