#include "harness/judge/precheck.hpp"

#define HWY_TARGET_INCLUDE "harness/judge/precheck.cpp"
#include "core/simd.hpp"
#include "harness/judge/measure.hpp"

HWY_BEFORE_NAMESPACE();
namespace opsweep::simd::HWY_NAMESPACE {
namespace {

// By a float's biased exponent.
constexpr auto magnitude_bins = [] {
  std::array<std::uint8_t, 256> bins{};
  for (int biased = 0; biased < 256; ++biased) {
    bins[biased] =
        std::ranges::upper_bound(magnitude_exponents, biased - 127) - magnitude_exponents.begin();
  }
  return bins;
}();

constexpr std::int64_t word_bits = 64;

void add_to_histogram(const float* used, std::int64_t size, const Measures& measures,
                      ErrorSummary& errors) {
  std::int64_t left = measures.inexact;
  for (std::size_t bin = 0; left > 0; ++bin) {
    auto above = hn::Zero(i32);
    const auto edge = hn::Set(f32, static_cast<float>(fraction_edges[bin]));
    const std::int64_t end = measures.used > fraction_edges[bin] ? size : 0;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < end; i += f32_width)
      above = above - hn::BitCast(i32, hn::VecFromMask(f32, hn::LoadU(f32, used + i) > edge));
    const std::int64_t rest = hn::GetLane(hn::SumOfLanes(i32, above));
    errors.histogram[bin] += left - rest;
    left = rest;
  }
}

// Visits only the results that use some of their bound. Positive floats are ordered as their bits.
void note_magnitudes(const float* operand, const float* used, std::int64_t size,
                     ErrorSummary& errors) {
  std::array<std::uint32_t, magnitude_exponents.size() + 1> worst{};
  for (std::int64_t first = 0; first < size; first += word_bits) {
    std::uint64_t which = 0;
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < word_bits; i += f32_width) {
      std::uint8_t bits[8] = {};
      hn::StoreMaskBits(f32, hn::LoadU(f32, used + first + i) > hn::Zero(f32), bits);
      which |= std::bit_cast<std::uint64_t>(bits) << i;
    }
    for (; which != 0; which &= which - 1) {
      const std::int64_t i = first + std::countr_zero(which);
      std::uint32_t magnitude = 0;
      std::memcpy(&magnitude, operand + i, sizeof magnitude);
      if (std::isnan(std::bit_cast<float>(magnitude))) continue;
      std::uint32_t& most = worst[magnitude_bins[magnitude >> 23 & 255]];
      most = std::max(most, std::bit_cast<std::uint32_t>(used[i]));
    }
  }
  for (std::size_t bin = 0; bin < worst.size(); ++bin) {
    errors.by_magnitude[bin] =
        std::max<double>(errors.by_magnitude[bin], std::bit_cast<float>(worst[bin]));
  }
}

template <class Stored>
Bits largest_below(const Array& array, Bits limit) {
  constexpr hn::ScalableTag<Stored> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag);
  const auto* const elements = reinterpret_cast<const Stored*>(array.bytes().data());
  auto most = hn::Zero(tag);
  std::int64_t i = 0;
  for (; i + lanes <= array.size(); i += lanes) {
    const auto magnitude =
        hn::And(hn::LoadU(tag, elements + i), hn::Set(tag, hwy::LimitsMax<Stored>()));
    most = hn::Max(
        most, hn::IfThenElseZero(magnitude < hn::Set(tag, static_cast<Stored>(limit)), magnitude));
  }
  Stored each[lanes];
  hn::StoreU(most, tag, each);
  Bits found = *std::max_element(each, each + lanes);
  for (; i < array.size(); ++i) {
    const Bits magnitude = array.format().magnitude(array[i]);
    if (magnitude < limit) found = std::max(found, magnitude);
  }
  return found;
}

}  // namespace
}  // namespace opsweep::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep {
namespace {

using simd::HWY_NAMESPACE::word_bits;

struct Buffers {
  void make_room(std::int64_t size) {
    if (std::ssize(used) >= size + word_bits) return;
    ulps.resize(size + word_bits);
    used.resize(size + word_bits);
    copies.resize(size + word_bits);
  }

  // In place if they can be. A copy lasts until the next is made.
  const float* floats_of(const Array& array, const StridedRange& where) {
    if (array.dtype() == DType::f32 && where.step == 1)
      return reinterpret_cast<const float*>(array.bytes().data()) + where.first;
    simd::widen(array, where, copies.data());
    return copies.data();
  }

  std::vector<double> ulps;
  std::vector<float> used, copies;
};

}  // namespace

double largest_finite(const Array& array) {
  const Format& format = array.format();
  if (has_simd_path(format)) {
    const auto scan = format.bytes == 4 ? OPSWEEP_SIMD(largest_below<std::int32_t>)
                                        : OPSWEEP_SIMD(largest_below<std::int16_t>);
    return format.to_double(scan(array, format.infinity_bits()));
  }
  double largest = 0;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const double magnitude = std::abs(format.value(array[i]));
    if (magnitude > largest && magnitude < infinity) largest = magnitude;
  }
  return largest;
}

bool OutputPrecheck::operator()(const Estimates& estimates) {
  thread_local Buffers buffers;
  const StridedRange& where = estimates.where;
  const std::int64_t size = where.length;
  buffers.make_room(size);
  std::fill_n(&buffers.used[size], word_bits, 0);
  // The next range is most likely the one that follows.
  const auto ahead = [&](const Array& array) {
    return array.bytes().data() + (where.first + size) * array.format().bytes;
  };
  simd::Results results{got.format(),        buffers.floats_of(got, where),
                        std::nullopt,        buffers.ulps.data(),
                        buffers.used.data(), {ahead(got), ahead(operand)}};
  if (poison != 0) results.poison = static_cast<float>(got.format().to_double(poison));
  const simd::Measures measures = simd::measure(results, estimates, accuracy);
  if (!measures.passed || (measures.inexact > 0 && same_shape && !has_simd_path(operand.format())))
    return false;
  if (width.may_be_too_wide(measures.widest)) return false;

  errors.judged += size - measures.not_judged;
  errors.not_judged += measures.not_judged;
  if (measures.ulps > errors.max_ulps) {
    errors.max_ulps = measures.ulps;
    if (single_operand != nullptr) {
      const auto worst = std::ranges::find(buffers.ulps, measures.ulps) - buffers.ulps.begin();
      errors.worst_input = (*single_operand)[where[worst]];
    }
  }
  if (measures.inexact == 0) return true;

  errors.max_bound_fraction = std::max(errors.max_bound_fraction, measures.used);
  errors.rtol_needed = std::max(errors.rtol_needed, measures.relative);
  errors.atol_needed = std::max(errors.atol_needed, measures.absolute);
  OPSWEEP_SIMD(add_to_histogram)(buffers.used.data(), size, measures, errors);
  if (same_shape) {
    OPSWEEP_SIMD(note_magnitudes)
    (buffers.floats_of(operand, where), buffers.used.data(), size, errors);
  } else {
    if (!largest_operand) largest_operand = largest_finite(operand);
    errors.note_magnitude(*largest_operand, measures.used);
  }
  return true;
}

}  // namespace opsweep
#endif
