// A gradient's sum over the axes along which its operand was broadcast.
#pragma once

#include "reference/bound/expectation.hpp"
#include "reference/bound/sum_bound.hpp"

namespace opsweep::reference {

// The bound is SumRule's. Each term may first be rounded to the dtype, as PyTorch's are, so a term
// that is good to k ULP brings the error e = (k + 1/2) ULP + atol.
template <class Real>
class BroadcastSum {
 public:
  explicit BroadcastSum(const Arithmetic& arith) : format_(arith.dtype), sum_(arith) {}

  void add(const Term<Real>& term) {
    const auto value = static_cast<double>(term.value);
    judged_ = judged_ && term.judged && !(std::abs(value) > format_.max() / 2);
    if (!judged_) return;
    const bool is_nan = std::isnan(value);
    has_nan_ = has_nan_ || is_nan;
    const ErrorBounded<Real> rounded{is_nan ? Real(0) : term.value,
                                     is_nan ? 0 : error_of(term, value), sum_.arith};
    sum_.add(rounded);
    if (!is_nan && value != 0) sum_.add_noise(rounded, value, rounded.error - term.atol);
    if (is_nan || !term.neighbour) return;
    if (value == 0)
      sum_.nonzero =
          std::min(sum_.nonzero + 1, sum_.terms);  // across its step, the term is not zero
    const auto step = static_cast<double>(*term.neighbour - term.value);
    (step < 0 ? steps_down_ : steps_up_) += step;
    steps_ += step != 0 ? 1 : 0;
  }

  Expected result() const {
    const Arithmetic& arith = *sum_.arith;
    SumRule rule(arith, arith.depth(sum_.terms));
    // An elementwise operator keeps subnormals unless it declares otherwise, so only an f32 atomic
    // may flush here. Other additions of subnormals are exact, and just the term itself rounds.
    if (arith.accumulator.dtype != DType::f32 && !arith.accuracy.flushes_subnormals)
      rule.underflow = arith.accumulator.ulp(0);
    Expected expected;
    expected.any_zero_sign = true;
    expected.judged = judged_ && sum_.magnitudes <= std::min(format_.max() / 2, rule.largest);
    if (!expected.judged) return expected;
    const Real value = has_nan_ ? Real(not_a_number) : sum_.value;
    round_exactly(value, format_, expected);

    // Only a sum of integers counts as a probe. The bound also serves the result across a step,
    // whose terms need not be exact in the dtype where these are.
    if (sum_.errors != 0 || sum_.unit < 1 || !rule.is_exact(sum_.magnitudes, 1)) {
      expected.atol = sum_.bounded_by(rule).error;
      expected.judged = expected.atol != infinity;
    }
    if (steps_ > 0) {
      const auto total = static_cast<double>(value);
      expected.steps = steps_;
      expected.step_low = format_.round(total + steps_down_ + (steps_ == 1 ? steps_up_ : 0));
      expected.step_high = format_.round(total + steps_up_ + (steps_ == 1 ? steps_down_ : 0));
    }
    return expected;
  }

 private:
  double error_of(const Term<Real>& term, double value) const {
    if (term.ulps == 0 && term.atol == 0 && Real(format_.round(value)) == term.value) return 0;
    // Half of the least f64 rounds to 0, which would mean exact.
    return std::max((term.ulps + 0.5) * format_.ulp(value) + term.atol,
                    std::numeric_limits<double>::denorm_min());
  }

  const Format& format_;
  SumBound<Real> sum_;
  double steps_down_ = 0;  // how far the terms' steps could lower the sum, and raise it
  double steps_up_ = 0;
  int steps_ = 0;
  bool judged_ = true;
  bool has_nan_ = false;
};

}  // namespace opsweep::reference
