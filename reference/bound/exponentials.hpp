// The core of every softmax: a row's exponentials, shifted by its maximum, and their sum.
#pragma once

#include "reference/context.hpp"

namespace opsweep::reference {

// The shift cancels in every result, so the maximum counts as exact. An online softmax also scales
// its running sum whenever the maximum rises, by an exponential (5 u) and a product (1 u). That is
// at most once for each addition in a chain, and the arguments add up to the one in x - max.
//
// A row of zeros is an exact probe: each exponential is 1 by any formula, and the sum is a count.
template <class Real>
struct Exponentials {
  using Number = Bounded<Real>;

  // `logits` is a vector or a RowOf. A logit of -inf has the weight 0.
  template <class Logits>
  explicit Exponentials(const Logits& logits) : sum(logits[0]) {
    const Arithmetic& in = *logits[0].in;
    for (std::int64_t k = 0; k < std::ssize(logits); ++k) {
      const Number x = logits[k];
      if (is_masked(x)) continue;
      zeros = zeros && x.size() == 0 && x.error == 0;
      if (!(rough(x.value) <= rough(max)) && !std::isnan(rough(max))) max = x.value;
    }
    Total<Real> total(in);
    for (std::int64_t k = 0; k < std::ssize(logits); ++k) {
      const Number own = weight(k, logits[k]);
      if (k < most_kept) kept.push_back(own);
      total.add(own);
    }
    rescalings =
        zeros ? 0 : 6 * std::min(in.depth(total.terms), static_cast<double>(total.nonzero - 1));
    sum = total.result().rounded(rescalings);
  }

  static bool is_masked(const Number& x) { return rough(x.value) == -infinity; }

  // Of the logit x, which is the row's k-th.
  Number weight(std::int64_t k, const Number& x) const {
    if (k < std::ssize(kept)) return kept[k];
    return is_masked(x) ? x.exactly(0) : zeros ? x.exactly(1) : exp(shifted(x));
  }

  // A logit so far below the maximum that the difference may overflow still has a weight: none.
  Number shifted(const Number& x) const {
    const Number difference{x.value - max, x.error, x.in};
    return difference.widened(x.in->u * (difference.size() + x.error));
  }

  // x - max - log(sum), or x less the log-sum-exp, whose own rounding then counts.
  Number log_probability(const Number& x) const {
    const Number logarithm = log(sum);
    return (shifted(x) - logarithm)
        .widened(x.in->u * (std::abs(static_cast<double>(max)) + logarithm.size()));
  }

  // Later weights are worked out again, so that a row of any length needs little memory.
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
  const Work<Real>& work;
  int input;
  Row row;
  std::int64_t length;

  std::int64_t size() const { return length; }
  Bounded<Real> operator[](std::int64_t k) const { return work.at(input, row[k]); }
};

template <class Real>
RowOf<Real> row_of(const Work<Real>& work, int input, const Row& row) {
  return {work, input, row, work.sizes['N']};
}

}  // namespace opsweep::reference
