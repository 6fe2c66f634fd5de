// The formula of sum_rule.hpp, for a double or a vector of them. GCC compiles a template for the
// instruction set in force where it is defined, so this is included in the scalar namespace and in
// that of each SIMD target. The includer declares splat() and minimum() for its number type.

// (min(d, n) + c) r u
template <class Number>
[[gnu::always_inline]] inline Number relative_sum_error(const reference::SumRule& rule,
                                                        Number terms) {
  return (minimum(splat(rule.depth), terms) + splat(rule.conversions)) * splat(rule.roundoff);
}

// E + that times (S + E), + n t
template <class Number>
[[gnu::always_inline]] inline Number sum_error(const reference::SumRule& rule, Number magnitudes,
                                               Number carried, Number terms) {
  return carried + relative_sum_error(rule, terms) * (magnitudes + carried) +
         terms * splat(rule.underflow);
}
