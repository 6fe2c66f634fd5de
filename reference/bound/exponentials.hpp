// The core of every softmax: a row's exponentials, shifted by its maximum, and their sum.
#pragma once

#include "reference/context.hpp"

namespace opsweep::reference {

// How often the maximum of a row in random order rises by enough to matter, on the first try.
constexpr double ideal_rescalings = 4;

// How often a running maximum can rise: the length of the longest subsequence that rises, forwards
// or backwards. Merging partial results adds one for each level of a tree.
template <class Logits>
double most_rises(const Logits& logits) {
  std::size_t longest = 0;
  for (const double sign : {1, -1}) {
    std::vector<double> least_ends;  // of a rising subsequence of each length
    for (std::int64_t k = 0; k < std::ssize(logits); ++k) {
      const double x = sign * static_cast<double>(logits[k].value);
      const auto place = std::ranges::lower_bound(least_ends, x);
      place == least_ends.end() ? least_ends.push_back(x) : void(*place = x);
    }
    longest = std::max(longest, least_ends.size());
  }
  return static_cast<double>(longest + std::bit_width<std::uint64_t>(std::ssize(logits)));
}

// The weights are w_k = exp(x_k - max). The shift cancels in every result, so max counts as exact.
// The subtraction costs u |x - max| and the exponential (5 + 3 |x - max|) u, so w_k is good to
// (5 + 4 |x - max|) u. SumBound adds them up.
//
// An online softmax also rescales its running sum whenever the maximum rises, by an exponential
// (5 u) and a product (1 u). That happens at most once for each addition in a chain: 6 min(d,
// n - 1) u, or less where the row is seen to rise less often. The rescalings' arguments add up to x
// - max, so their part of the error is already counted.
//
// A row of zeros is an exact probe: each weight is 1 by any formula, and the sum is a count.
template <class Real>
struct Exponentials {
  using Number = ErrorBounded<Real>;

  // `logits` is a vector or a RowOf. A logit of -inf has the weight 0.
  template <class Logits>
  explicit Exponentials(const Logits& logits) : sum(logits[0]) {
    const Arithmetic& arith = *logits[0].arith;
    for (std::int64_t k = 0; k < std::ssize(logits); ++k) {
      const Number x = logits[k];
      if (is_masked(x)) continue;
      zeros = zeros && x.magnitude() == 0 && x.error == 0;
      if (!(approx(x.value) <= approx(max)) && !std::isnan(approx(max))) max = x.value;
    }
    SumBound<Real> total(arith);
    for (std::int64_t k = 0; k < std::ssize(logits); ++k) {
      const Number own = weight(k, logits[k]);
      if (k < most_kept) kept.push_back(own);
      total.add(own);
    }
    const double rises = arith.sums == SumModel::ideal ? ideal_rescalings
                         : total.keeps_terms           ? most_rises(logits)
                                                       : infinity;
    const auto additions = static_cast<double>(total.nonzero - 1);
    rescalings = zeros ? 0 : 6 * std::min({arith.depth(total.terms), additions, rises});
    sum = total.result().rounded(rescalings);
  }

  static bool is_masked(const Number& x) { return approx(x.value) == -infinity; }

  // The weight of x, which is logit number k of the row.
  Number weight(std::int64_t k, const Number& x) const {
    if (k < std::ssize(kept)) return kept[k];
    return is_masked(x) ? x.exactly(0) : zeros ? x.exactly(1) : exp(shifted(x));
  }

  // x - max with its one rounding. Unlike operator-, it stays bounded where the difference may
  // overflow, since the weight is then 0 either way.
  Number shifted(const Number& x) const {
    const Number difference{x.value - max, x.error, x.arith};
    return difference.widened(x.arith->u * (difference.magnitude() + x.error));
  }

  // (x - max) - log(sum). A kernel that takes x - (max + log(sum)) instead rounds that inner sum by
  // u (|max| + |log(sum)|).
  Number log_probability(const Number& x, bool may_round_logsumexp) const {
    const Number logarithm = log(sum);
    const Number result = shifted(x) - logarithm;
    if (!may_round_logsumexp) return result;
    return result.widened(x.arith->u *
                          (std::abs(static_cast<double>(max)) + logarithm.magnitude()));
  }

  // Later weights are recomputed, so that a row of any length needs little memory.
  static constexpr std::int64_t most_kept = 1 << 18;

  Real max = -infinity;
  bool zeros = true;
  std::vector<Number> kept;
  Number sum;
  double rescalings;  // in u
};

// One row of an input, read where it lies.
template <class Real>
struct RowOf {
  const ReferenceContext<Real>& ctx;
  int input;
  Row row;
  std::int64_t length;

  std::int64_t size() const { return length; }
  ErrorBounded<Real> operator[](std::int64_t k) const { return ctx.at(input, row[k]); }
};

template <class Real>
RowOf<Real> row_of(const ReferenceContext<Real>& ctx, int input, const Row& row) {
  return {ctx, input, row, ctx.sizes['N']};
}

}  // namespace opsweep::reference
