// The result of one head of attention, and its bound.
#pragma once

#include "reference/bound/exponentials.hpp"
#include "reference/bound/product.hpp"

namespace opsweep::reference {

template <class Real>
class AttentionHead {
 public:
  using Number = ErrorBounded<Real>;

  // One query's.
  struct Result {
    std::vector<Number> y;
    std::vector<double> scatter;  // Expected::noise
    double largest_value = 0;     // y is an average of v, so this limits it
  };

  AttentionHead(const ReferenceContext<Real>& ctx, Index head)
      : depth(ctx.sizes['D']),
        keys(ctx.sizes['S']),
        q(ctx.sizes['L'], depth,
          [&, first = head * ctx.sizes['L']](Index i, Index d) {
            return ctx.value(0, (first + i) * depth + d);
          }),
        k(depth, keys,
          [&](Index d, Index j) { return ctx.value(1, (head * keys + j) * depth + d); }),
        scale_(ctx.attribute("scale")) {
    v_.reserve(keys * depth);
    for (Index i = 0, first = head * keys * depth; i < keys * depth; ++i) {
      v_.push_back(narrowed(ctx.at(2, first + i)));
      if (!std::isfinite(ctx.value(1, first + i)) || !std::isfinite(ctx.value(2, first + i)))
        last_nonfinite_key_ = i / depth;
    }
  }

  // `products` are those of this query with the keys that it sees.
  //
  // A kernel may apply the scale to q, or its square root to q and k, before the product. Those
  // roundings are relative to S. The 6 u are a chosen margin that must cover two roots and two
  // products, or a scale with log2(e) folded in.
  Result attend(Index query, const std::vector<ProductSum<Real>>& products) const {
    const Arithmetic& arith = *products[0].arith;
    std::vector<Number> scores;
    scores.reserve(products.size());
    for (const SumBound<Real>& sum : products)
      scores.push_back(sum.result().widened(6 * arith.u * sum.magnitudes) * scale_);
    const Exponentials<Real> e(scores);
    Result result = weighted_values(scores, e);
    if (arith.rounds_on_store() || arith.accuracy.multiplier)
      allow_for_stored_scores(query, scores, e, result);
    return result;
  }

  Index last_nonfinite_key() const { return last_nonfinite_key_; }

  const Index depth, keys;
  const Matrix q, k;  // k is transposed

 private:
  static Number narrowed(const Number& x) {
    const double most = x.magnitude() + x.error;
    return x.widened(
        narrowing_error(*x.arith, x.error == 0 ? most : std::nextafter(most, infinity)));
  }

  // y = sum of p v, with p = w / sum. Tensor cores take the weights in the dtype, before the
  // division or after it. A tiled kernel rescales its output whenever it rescales the sum, and
  // divides last. The sum's error is the same in every p, so it is relative to y.
  Result weighted_values(const std::vector<Number>& scores, const Exponentials<Real>& e) const {
    const Arithmetic& arith = *e.sum.arith;
    const double least_normal = least_normal_factor(arith);
    const auto lift = [&](const Number& x, const Number& other) {
      const bool is_subnormal = x.magnitude() != 0 && x.magnitude() < least_normal;
      return is_subnormal ? least_normal * other.magnitude() : 0;
    };
    const Number exact_sum{e.sum.value, 0, &arith};
    Result result;
    std::vector<SumBound<Real>> totals(depth, SumBound<Real>(arith));
    for (Index j = 0; j < std::ssize(scores); ++j) {
      const Number p =
          narrowed((e.weight(j, scores[j]).rounded(e.rescalings) / exact_sum).stored());
      for (Index d = 0; d < depth; ++d) {
        const Number& v = v_[j * depth + d];
        const Number term = unrounded_product(p, v);
        result.largest_value = std::max(result.largest_value, v.magnitude());
        totals[d].add(term);
        totals[d].add_noise(term, p.magnitude(), p.error * v.magnitude());
        totals[d].add_noise(term, v.magnitude(), v.error * p.magnitude());
        totals[d].lifted += lift(p, v) + lift(v, p);
      }
    }
    const Number one{1, e.sum.is_unbounded() ? infinity : e.sum.error / e.sum.magnitude(), &arith};
    for (SumBound<Real>& total : totals) {
      total.addition = Addition::truncated;
      result.y.push_back(total.result() / one);
      result.scatter.push_back(is_storage_only(arith.dtype) ? total.scatter() : 0);
    }
    return result;
  }

  // The most that storing the scaled q in the dtype can move each score: u_dtype of each term.
  // Where all keys agree in a column, that moves every score alike and so no result.
  std::vector<double> worst_shifts(Index query, Index seen, double roundoff) const {
    std::vector<double> shifts(seen);
    for (Index d = 0; d < depth && roundoff > 0; ++d) {
      const double* const column = &k.values[d * keys];
      if (std::all_of(column, column + seen, [&](double x) { return x == *column; })) continue;
      const double factor = roundoff * scale_.magnitude() * std::abs(q.values[query * depth + d]);
      for (Index j = 0; j < seen; ++j) shifts[j] += factor * std::abs(column[j]);
    }
    return shifts;
  }

  // Shifts of s_j in the scores move y by exactly
  //   sum of p_j (e^s_j - 1) (v_j - y), over the sum of p_j e^s_j.
  // The worst case takes each s_j at its largest. The likely one adds up three kinds of rounding to
  // the dtype: of the scale, which moves each score in proportion; of each score, or of the terms
  // that make it, which differs from key to key; and of q, which all keys share.
  void allow_for_stored_scores(Index query, const std::vector<Number>& scores,
                               const Exponentials<Real>& e, Result& result) const {
    const Arithmetic& arith = *e.sum.arith;
    const Index seen = std::ssize(scores);
    const double roundoff = arith.rounds_on_store() ? arith.dtype.roundoff() : 0;
    const std::vector<double> shifts = worst_shifts(query, seen, roundoff);
    const bool measures = arith.may_measure(seen);
    std::vector<double> worst(depth), by_scale(depth), pulls(measures ? seen * depth : 0);
    std::vector<RoundingNoise> by_key(depth);
    for (Index d = 0; d < depth && measures; ++d) by_key[d].measure();
    double raised = 0, lowered = 0;
    for (Index j = 0; j < seen; ++j) {
      const double p = e.weight(j, scores[j]).magnitude() / e.sum.magnitude();
      if (p == 0 && shifts[j] < 100) continue;
      const double growth = std::expm1(shifts[j]);
      raised += p * (1 + growth);
      lowered += p / (1 + growth);
      const double own = std::expm1(std::min(
          shifts[j], 2 * roundoff * scores[j].magnitude() + 2 * shifts[j] / std::sqrt(depth)));
      const double scaled = roundoff * static_cast<double>(scores[j].value - e.max);
      for (Index d = 0; d < depth; ++d) {
        const double pull = p * static_cast<double>(v_[j * depth + d].value - result.y[d].value);
        worst[d] += growth * std::abs(pull);
        by_scale[d] += scaled * pull;
        by_key[d].add(p, own * pull);
        if (measures) pulls[j * depth + d] = pull;
      }
    }
    const std::vector<RoundingNoise> by_q = moved_by_q(query, pulls, roundoff);
    for (Index d = 0; d < depth; ++d) {
      const double scatter = by_key[d].scatter(arith.sums) + by_q[d].scatter(arith.sums);
      const double common = std::abs(by_scale[d]) + std::abs(by_key[d].net) + std::abs(by_q[d].net);
      const bool is_known = measures || arith.sums == SumModel::ideal;
      // Narrowing q to a multiplier is in the scores' errors, but not that all keys share it.
      const double limit = arith.accuracy.multiplier ? worst[d] + by_q[d].total : worst[d];
      const double moved = is_known ? std::min(limit, common + scatter) : limit;
      Number& y = result.y[d];
      if (y.is_unbounded() || std::isnan(y.magnitude())) continue;
      const double error = (y.error * raised + moved) / lowered;
      y.error = std::isnan(error) ? infinity : error;
      result.scatter[d] = (result.scatter[d] * raised + std::max(moved - common, 0.0)) / lowered;
    }
  }

  // A change in q's element c moves y_d by the scale times the sum of k_jc p_j (v_jd - y_d). That
  // is small unless keys and values are correlated. `pulls` is empty if it is not measured.
  std::vector<RoundingNoise> moved_by_q(Index query, const std::vector<double>& pulls,
                                        double roundoff) const {
    std::vector<RoundingNoise> noise(depth);
    if (pulls.empty()) return noise;
    for (RoundingNoise& one : noise) one.measure();
    for (Index c = 0; c < depth; ++c) {
      std::vector<double> covariance(depth);
      for (Index j = 0; j < std::ssize(pulls) / depth; ++j) {
        const double key = k.values[c * keys + j];
        for (Index d = 0; d < depth; ++d) covariance[d] += key * pulls[j * depth + d];
      }
      const double x = q.values[query * depth + c];
      const double change =
          std::copysign(roundoff * std::abs(x) + narrowing_error(*scale_.arith, x), x);
      for (Index d = 0; d < depth; ++d)
        noise[d].add(x, change * scale_.magnitude() * covariance[d]);
    }
    return noise;
  }

  Number scale_;
  std::vector<Number> v_;
  Index last_nonfinite_key_ = -1;
};

}  // namespace opsweep::reference
