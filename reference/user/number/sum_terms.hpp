// The terms of a formula's sums, kept for SumModel::measured. A number is too small to hold them,
// so it refers to the start of a list here. Adding to a sum extends its list. If another sum has
// already done so, or the budget is spent, the new term is not kept, and gets the worst case.
#pragma once

#include "reference/bound/exponentials.hpp"
#include "reference/user/number/tracked_value.hpp"

namespace opsweep::reference {

class SumTerms {
 public:
  // Of the first `length` terms of a list.
  struct Measurement {
    std::uint32_t length = 0;
    double magnitudes = 0;
    double additions = 0;  // A of sum_rule.hpp
    bool truncates = false;
    double rises = infinity;  // of a running maximum, in a sum of exponentials
    double noise_saved = 0;   // by how much RoundingNoise lowers E
    double scatter = 0;
  };

  explicit SumTerms(const Arithmetic& arith) : arith_(arith) {}

  // Sets where the terms of `sum`, which is x + y, are kept. Both are sums.
  template <class Number>
  void join(const Number& x, const Number& y, Number& sum) {
    const bool x_leads = x.kept.length >= y.kept.length;
    const Number& base = x_leads ? x : y;
    sum.kept = base.kept;
    sum.traits |= base.traits & trait::negated;
    if (sum.kept.list == 0) {
      if (sum.count < 3 || !arith_.may_measure(list_overhead)) return;
      lists_.emplace_back();
      sum.kept.list = static_cast<std::uint32_t>(lists_.size());
      append(base, sum);
    }
    append(x_leads ? y : x, sum);
  }

  // Of the term that was kept last, as for RoundingNoise::add.
  template <class Number>
  void add_noise(const Number& sum, float factor, double amplitude) {
    lists_[sum.kept.list - 1].roundings.push_back(
        {sum.has(trait::negated) ? -amplitude : amplitude, factor, sum.kept.length});
  }

  // It may leave out the last sixteenth of the terms. So the cost stays linear in a sum's length
  // even if each of its prefixes is asked for.
  template <class Number>
  const Measurement& measured(const Number& sum, const SumRule& rule) {
    List& list = lists_[sum.kept.list - 1];
    Measurement& last = list.last;
    const std::uint32_t length = sum.kept.length;
    const bool is_known = last.length <= length && length - last.length <= last.length / 16;
    if (is_known && last.truncates == rule.truncates) return last;
    last = {.truncates = rule.truncates};
    work_ += length;
    if (work_ > most_work) return last;

    const std::span<const double> terms(list.terms.data(), length);
    last.length = length;
    for (const double term : terms) last.magnitudes += std::abs(term);
    last.additions = measured_additions(rule, terms, last.magnitudes, length);
    if (sum.has(trait::exponential)) last.rises = most_rises(Weights{terms});
    if (list.roundings.empty()) return last;
    RoundingNoise noise;
    noise.measure();
    for (const Rounding& rounding : list.roundings) {
      if (rounding.length <= length) noise.add(rounding.factor, rounding.amplitude);
    }
    last.noise_saved = noise.total - noise.bound(SumModel::measured);
    last.scatter = noise.scatter(SumModel::measured);
    return last;
  }

  // No number that refers to a list may be used afterwards.
  void clear() { lists_.clear(); }

 private:
  static constexpr std::int64_t list_overhead = 16;  // its memory, in terms
  static constexpr std::int64_t most_work = 1 << 24;

  struct Rounding {
    double amplitude;
    float factor;
    std::uint32_t length;  // of the list, with its term
  };

  struct List {
    std::vector<double> terms;
    std::vector<Rounding> roundings;
    Measurement last;
  };

  // Exponentials rise where their logits do.
  struct Weights {
    struct Logit {
      double value;
    };
    std::size_t size() const { return terms.size(); }
    Logit operator[](std::size_t k) const { return {terms[k]}; }
    std::span<const double> terms;
  };

  template <class Number>
  void append(const Number& part, Number& sum) {
    std::vector<double>& terms = lists_[sum.kept.list - 1].terms;
    const std::uint32_t count = part.kept.list != 0 ? part.kept.length : part.count;
    if (count == 0 || terms.size() != sum.kept.length || !arith_.may_measure(count)) return;
    const double sign = sum.has(trait::negated) ? -1 : 1, value = sign * part.as_double();
    if (part.kept.list != 0) {
      const std::vector<double>& from = lists_[part.kept.list - 1].terms;
      const double flip = part.has(trait::negated) ? -sign : sign;
      for (std::uint32_t k = 0; k < count; ++k) terms.push_back(flip * from[k]);
    } else if (count == 2 && std::abs(value) < part.large) {
      // Two terms of opposite signs follow from their sum and that of their magnitudes.
      terms.insert(terms.end(), {(value + part.large) / 2, (value - part.large) / 2});
    } else if (count <= 2) {
      terms.push_back(value);
      if (count == 2) terms.push_back(0);
    }
    sum.kept.length = static_cast<std::uint32_t>(terms.size());
  }

  const Arithmetic& arith_;
  std::vector<List> lists_;
  std::int64_t work_ = 0;
};

}  // namespace opsweep::reference
