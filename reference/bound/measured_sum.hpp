// A of sum_rule.hpp, found from a sum's terms. It assumes only that the kernel's order does not
// depend on their values, so it holds for equal, sorted, periodic and vanishing terms too.
#pragma once

#include <span>

#include "reference/bound/sum_rule.hpp"

namespace opsweep::reference {

// P. A kernel adds up runs of terms, or every w-th term of a run, so P covers each run for w up to
// 8. A wider stride leaves each chain a small share of S. Any other order is a shuffle, whose
// partial sums stray by less than 3 Q, where Q is the root of the sum of squares.
inline double largest_partial_sum(std::span<const double> terms, double magnitudes) {
  constexpr std::size_t widest = 8;
  struct Chain {
    double sum = 0, least = 0, most = 0;
  } chains[2 * widest];
  double squares = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const double share = terms[i] / magnitudes;  // whose square cannot overflow
    squares += share * share;
    for (std::size_t stride = 1; stride <= widest; stride *= 2) {
      Chain& chain = chains[stride + (i & (stride - 1))];
      chain.sum += share;
      chain.least = std::min(chain.least, chain.sum);
      chain.most = std::max(chain.most, chain.sum);
    }
  }
  double run = 0;
  for (const Chain& chain : chains) run = std::max(run, chain.most - chain.least);
  return magnitudes * std::min(run + 3 * std::sqrt(squares), 1.0);
}

// How far rounding may pull a running total one way, if one rounding is at most h.
//
// The total lies on a grid, so an addition's error is that of rounding the term to the grid. Those
// errors cancel unless terms repeat, crowd within one step, or are too small to move the total. The
// kernel's grid is unknown, as is any factor that it has applied to its terms. So they are rounded
// to 16 grids from 4 h down, and the largest pull is multiplied by 4. If the kernel's grid is as
// random as these, it exceeds that about once in 10^7 times. Terms below h / 8 may be lost whole.
inline double rounding_bias(std::span<const double> terms, double h) {
  constexpr int grids = 16;
  constexpr double integer_shift = 0x1.8p52;  // adding it rounds to an integer
  double per_step[grids];
  for (int j = 0; j < grids; ++j) per_step[j] = std::exp2(0.27 * j) / 4;
  double pull[grids] = {}, most[grids] = {};  // in steps of each grid
  double lost = 0, at_most = 0;
  for (const double term : terms) {
    if (std::abs(term) < h / 8) {
      lost += std::abs(term);
      continue;
    }
    at_most += std::min(std::abs(term), h);
    const double scaled = term / h;
    for (int j = 0; j < grids; ++j) {
      const double steps = scaled * per_step[j];
      pull[j] += std::clamp(steps - ((steps + integer_shift) - integer_shift), -0.5, 0.5);
      most[j] = std::max(most[j], std::abs(pull[j]));
    }
  }
  return lost + std::min(4 * std::ranges::max(most) * 2 * h, at_most);
}

// `terms` may leave out zeros, and `count` is n.
//
// A rounding of at most h has a standard deviation of at most 0.58 h. Where terms vary freely, the
// bias above comes to about 5 sqrt(n) h, and seldom to less than half of that. So with k = 2 more,
// A is at least 7 standard deviations. A declared depth has m / n of the additions in one chain.
inline double measured_additions(const SumRule& rule, std::span<const double> terms,
                                 double magnitudes, double count) {
  if (!(magnitudes > 0)) return 0;
  const double chain = std::min(rule.depth, count);
  const double partial = largest_partial_sum(terms, magnitudes);
  if (rule.truncates) return chain * rule.roundoff * partial;
  const double h = rule.nearest_roundoff * partial;
  if (!std::isnormal(h)) return infinity;
  return 2 * std::sqrt(chain) * h + chain / count * rounding_bias(terms, h);
}

}  // namespace opsweep::reference
