// The effect of narrow roundings that pass through an exponential, as those of attention's scores
// do.
//
// RoundingNoise cannot take them. A rounding of q moves every score, so it is not independent from
// term to term, and one of the maximum cancels between the weights and their sum. So they are tried
// out: each trial draws an error for every rounded number, and carries the signed first-order
// effect through the formula. The draw depends on the number's mantissa alone, since equal ones
// round alike. One more trial moves every number by the same share, as truncation does.
//
// A kernel's roundings are one more such draw. Its effect, over the root mean square of 6 trials,
// follows Student's t with 6 degrees of freedom, which exceeds 30 less than once in 10^7 times.
#pragma once

#include "reference/user/number/narrow_type.hpp"

namespace opsweep::reference {

class Trials {
 public:
  // The trials are floats. What lies outside this range is left out, and so counts in full.
  static bool can_hold(double error) { return std::abs(error) > 1e-30 && std::abs(error) < 1e30; }

  // `amplitude` is the most that rounding `factor` moves the number, with the number's sign.
  void add_rounding(float factor, double amplitude) {
    if (past_exponential_) return;
    total_ += std::abs(amplitude);
    common_ += static_cast<float>(amplitude);
    Bits draws = (std::bit_cast<std::uint32_t>(factor) & 0x7fffff) + 0x9e3779b97f4a7c15;
    for (int round = 0; round < 2; ++round) draws = (draws ^ draws >> 31) * 0xbf58476d1ce4e5b9;
    for (float& trial : trials_) {
      trial += static_cast<float>(amplitude * ((static_cast<double>(draws >> 54) - 511.5) / 512));
      draws <<= 10;
    }
  }

  // Of an operand, by which the result has this derivative. Roundings from either side of an
  // exponential are not mixed: a kernel may round a weight for one use and not for another.
  void add(const Trials& operand, double derivative) {
    const double total = operand.total_ * std::abs(derivative);
    if (!can_hold(total) || (past_exponential_ && !operand.past_exponential_)) return;
    if (operand.past_exponential_ && !past_exponential_) *this = {};
    past_exponential_ = operand.past_exponential_;
    total_ += total;
    common_ += static_cast<float>(operand.common_ * derivative);
    for (std::size_t i = 0; i < trials_.size(); ++i)
      trials_[i] += static_cast<float>(operand.trials_[i] * derivative);
  }

  bool is_empty() const { return total_ == 0; }

  void negate() {
    common_ = -common_;
    for (float& trial : trials_) trial = -trial;
  }

  void pass_exponential() { past_exponential_ = total_ > 0; }

  // RoundingNoise has lowered the error of the roundings that were added by this much.
  void lower(double saved) {
    if (!past_exponential_) total_ = std::max(total_ - saved, 0.0);
  }

  // The part of the bound that differs from one result to the next.
  double scatter() const {
    double squares = 0;
    for (const double trial : trials_) squares += trial * trial;
    return 30 * std::sqrt(squares / static_cast<double>(trials_.size()));
  }

  // By how much the number's error may be lowered.
  double saved() const {
    return past_exponential_ ? std::max(total_ - std::abs(common_) - scatter(), 0.0) : 0;
  }

 private:
  double total_ = 0;  // the part of the number's error that they stand for
  float common_ = 0;
  std::array<float, 6> trials_ = {};
  bool past_exponential_ = false;
};

}  // namespace opsweep::reference
