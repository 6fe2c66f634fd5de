// The formula of sum_rule.hpp, for a double or a vector of them. GCC compiles a template for the
// instruction set in force where it is defined, so this is included in the scalar namespace and in
// that of each SIMD target. The includer declares splat(), minimum(), maximum() and root().

// (min(d, n) + c) r u
template <class Number>
[[gnu::always_inline]] inline Number relative_sum_error(const reference::SumRule& rule,
                                                        Number terms) {
  return (minimum(splat(rule.depth), terms) + splat(rule.conversions)) * splat(rule.roundoff);
}

// A, for terms that vary at random about their mean, and whose sum has the magnitude `net`.
//
// Their partial sums then stay within a few root sums of squares, Q, of a share of `net`, and Q is
// about S / sqrt(n). One rounding has a standard deviation of about 0.42 u of its result. So a
// running total of positive terms has one of 0.42 u S sqrt(n / 3), of which k = 1.5 allows six.
template <class Number>
[[gnu::always_inline]] inline Number ideal_additions(const reference::SumRule& rule, Number net,
                                                     Number magnitudes, Number terms) {
  const Number chain = minimum(splat(rule.depth), terms);
  const Number partial =
      minimum(magnitudes, net + splat(3) * magnitudes / root(maximum(terms, splat(1))));
  return partial * (rule.truncates ? chain * splat(rule.roundoff)
                                   : root(chain) * splat(1.5 * rule.nearest_roundoff));
}

// E + the lesser of the two costs of the additions + n t
template <class Number>
[[gnu::always_inline]] inline Number sum_error(const reference::SumRule& rule, Number magnitudes,
                                               Number carried, Number terms, Number additions) {
  const Number most = magnitudes + carried;
  const Number likely = additions + splat((1 + rule.conversions) * rule.roundoff) * most;
  return carried + minimum(relative_sum_error(rule, terms) * most, likely) +
         terms * splat(rule.underflow);
}
