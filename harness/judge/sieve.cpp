#include "harness/judge/sieve.hpp"

#include "core/lanes.hpp"

namespace opsweep {
namespace {

// An estimate is far closer to the exact result than this share of its bound.
constexpr double plainly = 1 - 0x1p-16;

// By a double's biased exponent.
constexpr auto magnitude_bins = [] {
  std::array<std::uint8_t, 2048> bins{};
  for (int biased = 0; biased < 2048; ++biased) {
    bins[biased] =
        std::ranges::upper_bound(magnitude_exponents, biased - 1023) - magnitude_exponents.begin();
  }
  return bins;
}();

struct Buffers {
  std::vector<double> got, ulps;
  std::vector<float> used;  // of the bound; not above 0 for a result that is correctly rounded
};

struct Measures {
  bool passed = false;
  std::int64_t not_judged = 0;
  std::int64_t inexact = 0;
  double ulps = 0, used = 0, relative = 0, absolute = 0;  // the largest of each
};

}  // namespace
}  // namespace opsweep

HWY_BEFORE_NAMESPACE();
namespace opsweep::lanes {
namespace {

// 1 / x for a power of two.
HWY_INLINE Doubles inverse(Doubles x) {
  return hn::BitCast(f64, hn::Set(u64, Bits{2046} << 52) - hn::BitCast(u64, x));
}

HWY_INLINE Which same_bits(Doubles a, Doubles b) {
  return hn::RebindMask(f64, hn::BitCast(u64, a) == hn::BitCast(u64, b));
}

// Away from zero, so that a fraction which is past a bin's edge stays past it.
HWY_INLINE auto rounded_up(Doubles x) {
  const auto dropped = hn::Set(u64, (Bits{1} << 29) - 1);
  return hn::DemoteTo(f32_half,
                      hn::BitCast(f64, hn::AndNot(dropped, hn::BitCast(u64, x) + dropped)));
}

enum class Bound { none, derived, tolerance };

template <Bound Kind, bool Single>
class Measuring {
 public:
  Measuring(const Estimates& estimates, const Format& format, const Accuracy& accuracy,
            double poison, Buffers& buffers)
      : rounding_(Single ? format_of(DType::f32) : format),
        exact_(estimates.exact),
        atol_(estimates.atol != nullptr ? estimates.atol : constants_[0]),
        budget_(estimates.ulps != nullptr ? estimates.ulps : constants_[1]),
        atol_mask_(estimates.atol != nullptr ? -1 : 0),
        budget_mask_(estimates.ulps != nullptr ? -1 : 0),
        got_(buffers.got.data()),
        ulps_(buffers.ulps.data()),
        used_(buffers.used.data()),
        tolerance_(accuracy.tolerance.value_or(Tolerance())),
        poison_(poison),
        signed_zero_(estimates.any_zero_sign || accuracy.any_zero_sign ? 0.0 : -0.0) {
    std::fill_n(constants_[1], width, estimates.common_ulps);
  }

  HWY_INLINE Measures run(std::int64_t size) const {
    const Doubles zero = all(0);
    Totals totals{zero, zero, zero, zero, zero, hn::Zero(u64), hn::Zero(u64)};
    std::int64_t i = 0;
    for (; i + width <= size; i += width) step<false>(i, width, totals);
    if (i < size) step<true>(i, size - i, totals);
    const auto sum = hn::SumOfLanes(u64, totals.inexact + hn::ShiftLeft<32>(totals.not_judged));
    return {!any(hn::MaskFromVec(totals.doubts)),
            static_cast<std::int64_t>(hn::GetLane(sum) >> 32),
            static_cast<std::int64_t>(hn::GetLane(sum) & 0xffffffff),
            largest(totals.ulps),
            largest(totals.used),
            largest(totals.relative),
            largest(totals.absolute)};
  }

 private:
  struct Totals {
    Doubles doubts, ulps, used, relative, absolute;
    hn::Vec<decltype(u64)> inexact, not_judged;
  };

  // Lanes past the end become zeros, which pass and count for nothing.
  template <bool Last>
  static HWY_INLINE Doubles read(const double* from, std::int64_t lanes) {
    return Last ? hn::IfThenElseZero(hn::FirstN(f64, lanes), load(from)) : load(from);
  }

  static HWY_INLINE auto ones(Which which) { return hn::BitCast(u64, hn::VecFromMask(f64, which)); }

  template <bool Last>
  HWY_INLINE void step(std::int64_t i, std::int64_t lanes, Totals& totals) const {
    const Doubles zero = all(0);
    const Doubles exact = read<Last>(exact_ + i, lanes);
    const Doubles got = read<Last>(got_ + i, lanes);
    const Doubles rounded =
        Single ? hn::PromoteTo(f64, hn::DemoteTo(f32_half, exact)) : rounding_.round(exact);
    const Doubles ulp = rounding_.ulp(rounded);
    const Doubles error = hn::Abs(got - exact);
    const Which same = same_bits(got, rounded);
    const Which equal = got == rounded;
    const Which finite = hn::Abs(rounded) < all(infinity);
    // Adding 0 takes the sign from a zero, and adding -0 does not.
    const Which settled = hn::Or(same_bits(got + all(signed_zero_), rounded + all(signed_zero_)),
                                 hn::And(is_nan(got), is_nan(exact)));
    Which doubt = same_bits(got, all(poison_));
    Which measured = hn::And(finite, same);
    if constexpr (Kind == Bound::none) {
      doubt = hn::Or(doubt, hn::Not(settled));
    } else {
      const Doubles atol = read<Last>(atol_ + (i & atol_mask_), lanes);
      const Which judged = hn::Not(atol == all(infinity));
      const Which inexact = hn::AndNot(settled, judged);
      const Doubles slack = hn::MulAdd(load(budget_ + (i & budget_mask_)), ulp, atol);
      Doubles used = hn::NegMulAdd(all(0.5), ulp, error) / slack;
      if constexpr (Kind == Bound::tolerance)
        used = error / hn::MulAdd(all(tolerance_.rtol), hn::Abs(exact), all(tolerance_.atol));
      const Which close =
          hn::And(hn::AndNot(equal, finite), hn::And(slack > zero, used < all(plainly)));
      doubt = hn::Or(doubt, hn::AndNot(close, inexact));
      measured = hn::Or(hn::And(measured, judged), inexact);
      used = hn::IfThenElseZero(inexact, used);
      hn::StoreU(rounded_up(used), f32_half, used_ + i);
      const Doubles absolute = hn::IfThenElseZero(inexact, error);
      totals.inexact = totals.inexact - ones(inexact);
      totals.not_judged = totals.not_judged + ones(judged) + hn::Set(u64, 1);
      totals.used = hn::Max(totals.used, used);
      totals.absolute = hn::Max(totals.absolute, absolute);
      totals.relative =
          hn::Max(totals.relative, hn::IfThenElseZero(inexact, error / hn::Abs(exact)));
    }
    const Doubles ulps = hn::IfThenElseZero(measured, error * inverse(ulp));
    store(ulps, ulps_ + i);
    totals.ulps = hn::Max(totals.ulps, ulps);
    totals.doubts = hn::Or(totals.doubts, hn::VecFromMask(f64, doubt));
  }

  double constants_[2][width] = {};
  const Rounding rounding_;
  const double *const exact_, *const atol_, *const budget_;
  const std::int64_t atol_mask_, budget_mask_;  // 0 where every element has the same
  const double* const got_;
  double* const ulps_;
  float* const used_;
  const Tolerance tolerance_;
  const double poison_, signed_zero_;
};

template <Bound Kind>
Measures measure(const Estimates& estimates, const Format& format, const Accuracy& accuracy,
                 double poison, Buffers& buffers) {
  const std::int64_t size = estimates.where.length;
  if (format.bytes == 4)
    return Measuring<Kind, true>(estimates, format, accuracy, poison, buffers).run(size);
  return Measuring<Kind, false>(estimates, format, accuracy, poison, buffers).run(size);
}

constexpr hn::ScalableTag<float> f32;
constexpr hn::ScalableTag<std::int32_t> i32;
constexpr std::int64_t f32_width = hn::MaxLanes(f32);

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

void note_magnitude(double magnitude, double used, ErrorSummary& errors) {
  double& worst = errors.by_magnitude[magnitude_bins[exponent_of(magnitude) + 1023]];
  if (used > worst && !std::isnan(magnitude)) worst = used;
}

// Few elements set a record for their exponent, and only those need a closer look.
void note_magnitudes(const float* operand, const float* used, std::int64_t size,
                     std::array<float, 256>& records, ErrorSummary& errors) {
  for (std::int64_t first = 0; first < size; first += f32_width) {
    if (first + f32_width <= size) {
      const auto bits = hn::BitCast(i32, hn::LoadU(f32, operand + first));
      const auto exponent = hn::And(hn::ShiftRight<23>(bits), hn::Set(i32, 255));
      const auto known = hn::GatherIndex(f32, records.data(), exponent);
      if (hn::AllFalse(f32, hn::LoadU(f32, used + first) > known)) continue;
    }
    for (std::int64_t i = first; i < std::min(first + f32_width, size); ++i) {
      const std::uint32_t exponent = std::bit_cast<std::uint32_t>(operand[i]) >> 23 & 255;
      const std::uint8_t bin = magnitude_bins[exponent_of(operand[i]) + 1023];
      if (std::isnan(operand[i])) continue;
      errors.by_magnitude[bin] = std::max<double>(errors.by_magnitude[bin], used[i]);
      records[exponent] = static_cast<float>(errors.by_magnitude[bin]);
    }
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
    const auto size = hn::And(hn::LoadU(tag, elements + i), hn::Set(tag, hwy::LimitsMax<Stored>()));
    most = hn::Max(most, hn::IfThenElseZero(size < hn::Set(tag, static_cast<Stored>(limit)), size));
  }
  Stored each[lanes];
  hn::StoreU(most, tag, each);
  Bits found = *std::max_element(each, each + lanes);
  for (; i < array.size(); ++i) {
    const Bits size = array.format().magnitude(array[i]);
    if (size < limit) found = std::max(found, size);
  }
  return found;
}

}  // namespace
}  // namespace opsweep::lanes
HWY_AFTER_NAMESPACE();

namespace opsweep {

double largest_finite(const Array& array) {
  const Format& format = array.format();
  if (is_vectorised(format)) {
    const auto scan =
        format.bytes == 4 ? lanes::largest_below<std::int32_t> : lanes::largest_below<std::int16_t>;
    return format.to_double(scan(array, format.infinity_bits()));
  }
  double largest = 0;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const double size = std::abs(format.value(array[i]));
    if (size > largest && size < infinity) largest = size;
  }
  return largest;
}

bool Sifting::operator()(const Estimates& estimates) {
  using lanes::Bound;
  thread_local Buffers buffers;
  const Stretch& where = estimates.where;
  const std::int64_t size = where.length;
  if (std::ssize(buffers.got) < size + vector_slack) {
    buffers.got.resize(size + vector_slack);
    buffers.ulps.resize(size + vector_slack);
    buffers.used.resize(size + vector_slack);
  }
  std::fill_n(&buffers.used[size], vector_slack, 0);
  lanes::widen(got, where, buffers.got.data());
  const bool has_bound =
      estimates.atol != nullptr || estimates.ulps != nullptr || estimates.common_ulps > 0;
  const auto measure = !has_bound           ? lanes::measure<Bound::none>
                       : accuracy.tolerance ? lanes::measure<Bound::tolerance>
                                            : lanes::measure<Bound::derived>;
  // No float widens to the least double.
  const double unwritten = poison != 0 ? got.format().to_double(poison) : two_to(-1074);
  const Measures measures = measure(estimates, got.format(), accuracy, unwritten, buffers);
  if (!measures.passed || (measures.inexact > 0 && in_step && !is_vectorised(operand.format())))
    return false;

  errors.judged += size - measures.not_judged;
  errors.not_judged += measures.not_judged;
  if (measures.ulps > errors.max_ulps) {
    errors.max_ulps = measures.ulps;
    if (lone_operand != nullptr) {
      const auto worst = std::ranges::find(buffers.ulps, measures.ulps) - buffers.ulps.begin();
      errors.worst_input = (*lone_operand)[where[worst]];
    }
  }
  if (measures.inexact == 0) return true;

  errors.max_bound_fraction = std::max(errors.max_bound_fraction, measures.used);
  errors.rtol_needed = std::max(errors.rtol_needed, measures.relative);
  errors.atol_needed = std::max(errors.atol_needed, measures.absolute);
  lanes::add_to_histogram(buffers.used.data(), size, measures, errors);
  if (!in_step) {
    if (!largest_operand) largest_operand = largest_finite(operand);
    lanes::note_magnitude(*largest_operand, measures.used, errors);
  } else if (operand.dtype() == DType::f32 && where.step == 1) {
    const auto* const values = reinterpret_cast<const float*>(operand.bytes().data());
    lanes::note_magnitudes(values + where.first, buffers.used.data(), size, records, errors);
  } else {
    lanes::widen(operand, where, buffers.got.data());
    for (std::int64_t i = 0; i < size; ++i)
      lanes::note_magnitude(buffers.got[i], buffers.used[i], errors);
  }
  return true;
}

}  // namespace opsweep
