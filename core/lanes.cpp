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
  const std::int64_t step = where.step * bytes;
  for (std::int64_t run = 0; run < where.runs; ++run, to += where.length) {
    const std::byte* from = array.bytes().data() + (where.first + run * where.pitch) * bytes;
    std::int64_t i = 0;
    for (; where.step == 1 && i + width <= where.length; i += width)
      store(widened<Stored>(from + i * bytes), to + i);
    for (; i < where.length; ++i) {
      if constexpr (bytes == 4) {
        to[i] = std::bit_cast<float>(static_cast<std::uint32_t>(load_bits(from + i * step, 4)));
      } else {
        to[i] = array.format().to_double(load_bits(from + i * step, 2));
      }
    }
  }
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
