// From terms in high precision to what is expected of an element: its rounding, and a sum's bound.
#pragma once

#include "reference/bound/error_bounded.hpp"
#include "reference/rule.hpp"

namespace opsweep::reference {

// The correctly rounded result, and what rounding left over.
template <class Real>
void round_exactly(const Real& exact, const Format& format, Expected& expected) {
  const auto nearest = static_cast<double>(exact);
  expected.bits = format.from_double(nearest);
  double base = format.to_double(expected.bits);
  if (std::isnan(nearest) || Real(base) == exact) return;

  if constexpr (!std::is_same_v<Real, double>) {
    // Rounding twice can break a tie that was not one. Rounding to odd first cannot.
    // Zero is near no tie, and what underflowed to it may be too small for `rough` to give a sign.
    if (format.dtype != DType::f64 && std::isnormal(nearest) && !(Real(nearest) == exact) &&
        std::bit_cast<Bits>(nearest) % 2 == 0) {
      const double side = approx(exact - Real(nearest)) > 0 ? infinity : -infinity;
      expected.bits = format.from_double(std::nextafter(nearest, side));
      base = format.to_double(expected.bits);
    }
  }
  if (std::isinf(base)) {
    expected.overflows = true;
    base = std::copysign(format.max(), base);
  }
  expected.excess = static_cast<double>(approx(exact - Real(base)) / format.ulp(base));
}

template <class Real>
Expected expect_one(const Term<Real>& term, const Format& format) {
  Expected expected;
  expected.judged = term.judged && term.atol != infinity;
  if (!expected.judged) return expected;
  round_exactly(term.value, format, expected);
  expected.ulps = term.ulps;
  expected.atol = term.atol;
  expected.also = term.also;
  expected.any_zero_sign = term.any_zero_sign;
  if (term.neighbour) {
    expected.steps = 1;
    expected.step_low = expected.step_high = format.round(static_cast<double>(*term.neighbour));
  }
  return expected;
}

// A gradient's sum over broadcast axes, in any order.
//
// Each term may be rounded to the dtype, as PyTorch's are, so their own bounds add up. Adding n
// numbers in chains of at most d additions is then off by at most d * u * (sum of their sizes),
// with the accumulator's u; d is n unless the kernel declares less. Whole terms whose sizes add up
// to less than 2^p give the same sum in any order, so they get no such allowance. Float atomics
// flush a subnormal term and a subnormal partial sum, which costs at most two normal numbers each.
template <class Real>
class Sum {
 public:
  Sum(const Format& format, const Accuracy& accuracy)
      : format_(format), accumulator_(accumulator_format(format, accuracy)), accuracy_(accuracy) {}

  void add(const Term<Real>& term) {
    ++count_;
    const auto value = static_cast<double>(term.value);
    const double magnitude = std::abs(value);
    judged_ = judged_ && term.judged && !(magnitude > format_.max() / 2);
    if (!judged_) return;
    total_ = total_ + term.value;
    if (std::isnan(value)) return;

    const bool exact = term.ulps == 0 && term.atol == 0 && Real(format_.round(value)) == term.value;
    if (!exact) term_errors_ += term_bound(term, magnitude);
    integers_ = integers_ && exact && value == std::trunc(value);
    magnitudes_ += magnitude;
    if (term.neighbour) {
      const auto step = static_cast<double>(*term.neighbour - term.value);
      (step < 0 ? steps_down_ : steps_up_) += step;
      steps_ += step != 0 ? 1 : 0;
    }
  }

  Expected result() const {
    Expected expected;
    expected.any_zero_sign = true;
    expected.judged = judged_ && magnitudes_ <= std::min(format_.max(), accumulator_.max()) / 2;
    if (!expected.judged) return expected;
    round_exactly(total_, format_, expected);

    expected.atol = term_errors_;
    // Not at 2^p itself: for f64 that is where `magnitudes_` stops counting.
    if (!integers_ || magnitudes_ >= two_to(accumulator_.precision)) {
      const auto depth = static_cast<double>(accuracy_.depth ? accuracy_.depth(count_) : count_);
      // A narrower accumulator rounds each term once more.
      const double roundings = depth + (accumulator_.precision < format_.precision ? 1 : 0);
      expected.judged = roundings * accumulator_.roundoff() < 1;
      expected.atol += roundings * accumulator_.roundoff() * (magnitudes_ + term_errors_);
      const bool flushes = accumulator_.dtype == DType::f32 || accuracy_.flushes_subnormals;
      expected.atol += static_cast<double>(count_) *
                       (flushes ? 2 * accumulator_.min_normal() : accumulator_.ulp(0));
    }
    if (steps_ > 0) {
      const auto total = static_cast<double>(total_);
      expected.steps = steps_;
      expected.step_low = format_.round(total + steps_down_ + (steps_ == 1 ? steps_up_ : 0));
      expected.step_high = format_.round(total + steps_up_ + (steps_ == 1 ? steps_down_ : 0));
    }
    return expected;
  }

 private:
  double term_bound(const Term<Real>& term, double magnitude) const {
    const double bound = (term.ulps + 0.5) * format_.ulp(magnitude) + term.atol;
    return std::max(bound, std::numeric_limits<double>::denorm_min());
  }

  const Format& format_;
  const Format& accumulator_;
  const Accuracy& accuracy_;
  Real total_ = 0;
  std::int64_t count_ = 0;
  double magnitudes_ = 0;
  double term_errors_ = 0;
  double steps_down_ = 0;
  double steps_up_ = 0;
  int steps_ = 0;
  bool judged_ = true;
  bool integers_ = true;
};

}  // namespace opsweep::reference
