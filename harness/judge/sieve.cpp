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
  std::vector<double> got, ulps, used;  // `used` is -1 for a result that is correctly rounded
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

HWY_INLINE std::int64_t count(Which which) {
  return static_cast<std::int64_t>(hn::CountTrue(f64, which));
}

// 1 / x for a power of two.
HWY_INLINE Doubles inverse(Doubles x) {
  return hn::BitCast(f64, hn::Set(u64, Bits{2046} << 52) - hn::BitCast(u64, x));
}

HWY_INLINE Which same_bits(Doubles a, Doubles b) {
  return hn::RebindMask(f64, hn::BitCast(u64, a) == hn::BitCast(u64, b));
}

// Lanes past the end hold zeros, which pass and count for nothing.
HWY_INLINE Doubles load_some(const double* from, std::int64_t left) {
  return left >= width ? load(from) : hn::IfThenElseZero(hn::FirstN(f64, left), load(from));
}

template <bool HasBound>
Measures measure(const Estimates& e, const Format& format, const Accuracy& accuracy, double poison,
                 Buffers& buffers) {
  const Rounding rounding(format);
  const bool any_zero_sign = e.any_zero_sign || accuracy.any_zero_sign;
  const std::optional<Tolerance> tolerance = accuracy.tolerance;
  const double* const results = buffers.got.data();
  double* const all_ulps = buffers.ulps.data();
  double* const all_used = buffers.used.data();
  const bool poison_is_nan = std::isnan(poison);
  const Estimates in = e;
  const Doubles zero = all(0);
  Doubles most_ulps = zero, most_used = zero, most_relative = zero, most_absolute = zero;
  Measures measures;
  for (std::int64_t i = 0, size = e.where.size(); i < size; i += width) {
    const Doubles exact = load_some(in.exact + i, size - i);
    const Doubles got = load_some(results + i, size - i);
    const Doubles rounded = rounding.round(exact);
    const Doubles ulp = rounding.ulp(rounded);
    const Doubles error = hn::Abs(got - exact);
    const Doubles atol = HasBound && in.atol != nullptr ? load_some(in.atol + i, size - i) : zero;
    const Which unjudged = atol == all(infinity);
    const Which same = same_bits(got, rounded);
    Which settled = hn::Or(same, hn::And(is_nan(got), is_nan(exact)));
    if (poison_is_nan) settled = hn::AndNot(same_bits(got, all(poison)), settled);
    if (any_zero_sign) settled = hn::Or(settled, got == rounded);
    if constexpr (HasBound) {
      settled = hn::Or(settled, unjudged);
      measures.not_judged += count(unjudged);
    }
    const Which inexact = hn::Not(settled);
    const Which finite = hn::Abs(rounded) < all(infinity);
    const Which measured = hn::AndNot(unjudged, hn::And(finite, hn::Or(same, inexact)));
    const Doubles ulps = hn::IfThenElseZero(measured, error * inverse(ulp));
    store(ulps, all_ulps + i);
    most_ulps = hn::Max(most_ulps, ulps);
    if constexpr (!HasBound) {
      if (any(inexact)) return {};
      continue;
    }

    const Doubles budget = in.ulps != nullptr ? load(in.ulps + i) : all(in.common_ulps);
    Doubles slack = hn::MulAdd(budget, ulp, atol);
    const Which may_differ = hn::AndNot(got == rounded, hn::And(finite, slack > zero));
    Doubles over = hn::NegMulAdd(all(0.5), ulp, error);
    if (tolerance) {
      slack = hn::MulAdd(all(tolerance->rtol), hn::Abs(exact), all(tolerance->atol));
      over = error;
    }
    const Doubles used = hn::Max(over, zero) / slack;
    const Which close =
        hn::AndNot(got == all(poison), hn::And(error < all(infinity), used < all(plainly)));
    if (any(hn::AndNot(hn::And(may_differ, close), inexact))) return {};
    store(hn::IfThenElse(inexact, used, all(-1)), all_used + i);
    measures.inexact += count(inexact);
    most_used = hn::Max(most_used, hn::IfThenElseZero(inexact, used));
    const Doubles absolute = hn::IfThenElseZero(inexact, error);
    most_absolute = hn::Max(most_absolute, absolute);
    if (any(absolute > most_relative * hn::Abs(exact)))
      most_relative = hn::Max(most_relative, hn::IfThenElseZero(inexact, error / hn::Abs(exact)));
  }
  measures.passed = true;
  measures.ulps = largest(most_ulps);
  measures.used = largest(most_used);
  measures.relative = largest(most_relative);
  measures.absolute = largest(most_absolute);
  return measures;
}

void add_to_histogram(const double* used, std::int64_t size, const Measures& measures,
                      ErrorSummary& errors) {
  std::int64_t left = measures.inexact;
  for (std::size_t bin = 0; left > 0; ++bin) {
    auto above = hn::Zero(u64);
    const Doubles edge = all(fraction_edges[bin]);
    for (std::int64_t i = 0; i < size && measures.used > fraction_edges[bin]; i += width)
      above = above - hn::BitCast(u64, hn::VecFromMask(f64, load(used + i) > edge));
    const auto rest = static_cast<std::int64_t>(hn::GetLane(hn::SumOfLanes(u64, above)));
    errors.histogram[bin] += left - rest;
    left = rest;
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

bool Sifting::operator()(const Estimates& estimates) const {
  thread_local Buffers buffers;
  const Stretch& where = estimates.where;
  const std::int64_t size = where.size();
  if (std::ssize(buffers.got) < size + vector_slack) {
    for (auto* buffer : {&buffers.got, &buffers.ulps, &buffers.used})
      buffer->resize(size + vector_slack);
  }
  lanes::widen(got, where, buffers.got.data());
  const bool has_bound =
      estimates.atol != nullptr || estimates.ulps != nullptr || estimates.common_ulps > 0;
  const Measures measures =
      (has_bound ? lanes::measure<true>
                 : lanes::measure<false>)(estimates, got.format(), accuracy,
                                          poison != 0 ? got.format().to_double(poison) : infinity,
                                          buffers);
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
  const auto note = [worst = errors.by_magnitude.data()](double magnitude, double used) {
    const std::size_t bin = magnitude_bins[exponent_of(magnitude) + 1023];
    if (used > worst[bin] && !std::isnan(magnitude)) worst[bin] = used;
  };
  if (!in_step) {
    if (!largest_operand) largest_operand = largest_finite(operand);
    note(*largest_operand, measures.used);
    return true;
  }
  double* const sizes = buffers.got.data();
  const double* const used = buffers.used.data();
  lanes::widen(operand, where, sizes);
  for (std::int64_t i = 0; i < size; ++i) note(sizes[i], used[i]);
  return true;
}

}  // namespace opsweep
