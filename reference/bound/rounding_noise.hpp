// What it costs a sum that a factor of each term is rounded, as to 16 bits or to tf32.
//
// Let a_i be the most that term i can move, with the term's sign. The worst case is sum |a_i|. But
// such an error is relative to its term. So what the roundings have in common, as when they
// truncate, comes to at most |sum a_i|, and the rest adds as a random walk, with a standard
// deviation of at most 0.58 sqrt(sum a_i^2). Equal factors round alike, so when it is measured,
// the a_i of factors with like mantissas are also added up first, and the larger walk counts.
#pragma once

#include <vector>

#include "reference/bound/arithmetic.hpp"

namespace opsweep::reference {

struct RoundingNoise {
  void add(double factor, double amplitude) {
    total += std::abs(amplitude);
    net += amplitude;
    squares += amplitude * amplitude;
    if (!by_mantissa.empty())
      by_mantissa[std::bit_cast<Bits>(factor) >> (52 - mantissa_bits) & (groups - 1)] += amplitude;
  }

  // Call it before any term is added, to have them measured.
  void measure() { by_mantissa.resize(groups); }

  // For n terms that are known only by their totals, and are taken to be of like magnitude.
  static RoundingNoise estimated(double total, double net_share, double terms) {
    return {total, total * net_share, total * total / terms, {}};
  }

  // The walk's part of the bound: 6 standard deviations, or 3.5 on the first try.
  double scatter(SumModel model) const {
    const bool unmeasured = model == SumModel::measured && by_mantissa.empty();
    // Squares of f64's errors may underflow.
    if (model == SumModel::worst_case || unmeasured || !std::isnormal(squares))
      return total - std::abs(net);
    double grouped = 0;
    for (const double group : by_mantissa) grouped += group * group;
    const auto walk = std::sqrt(std::max(squares, grouped));
    return std::min((model == SumModel::ideal ? 2 : 3.5) * walk, total - std::abs(net));
  }

  double bound(SumModel model) const { return std::abs(net) + scatter(model); }

  static constexpr int mantissa_bits = 6;
  static constexpr int groups = 1 << mantissa_bits;

  double total = 0;
  double net = 0;
  double squares = 0;
  std::vector<double> by_mantissa;
};

}  // namespace opsweep::reference
