// Follows roundings to 16 bits or to tf32 through a formula. They are far larger than any other
// error, so adding them up in full would leave a long sum unjudged. Each quantity here is a part of
// a TrackedValue's error, and whatever is not followed counts in full.
#pragma once

#include "reference/user/number/functions.hpp"
#include "reference/user/number/trials.hpp"

namespace opsweep::reference {

// Of a number that is not a sum.
struct FactorNoise {
  // Only errors relative to the number itself. So not that of a mean which was subtracted from it,
  // and which all the terms of a sum would share.
  Roundings roundings = {};

  // What tensor cores would cost a product. It joins the error only if the product becomes a term.
  struct AsTerm {
    Roundings::One operand = {};  // they take a computed factor in the dtype
    float element = 0;            // the other factor then, if the dtype underflows early
    float alignment = 0;          // as a share of the product, where a factor is subnormal
  } as_term = {};
};

struct SumNoise {
  double total = 0, net = 0, squares = 0;     // as in RoundingNoise
  double elements = 0, squared_elements = 0;  // the sums of its terms' AsTerm::element
};

class Noise {
 public:
  Noise() : of_factor_() {}

  FactorNoise of_factor() const { return is_sum_ ? FactorNoise{} : of_factor_; }
  SumNoise of_sum() const { return is_sum_ ? of_sum_ : SumNoise{}; }
  void set(const FactorNoise& noise) { of_factor_ = noise, is_sum_ = false; }
  void set(const SumNoise& noise) { of_sum_ = noise, is_sum_ = true; }

  // Of an operand, by which the result has this derivative.
  void carry(const Noise& operand, double derivative) {
    if (operand.trials.is_empty() && operand.scatter + operand.single == 0) return;
    trials.add(operand.trials, derivative);
    add_scatter(operand.scatter * std::abs(derivative));
    take_single(operand.single * std::abs(derivative), operand.drift * derivative);
  }

  void add_scatter(double more) {
    if (Trials::can_hold(more)) scatter += static_cast<float>(more);
  }

  void take_single(double error, double real_error) {
    if (!(error > single) || !Trials::can_hold(error)) return;
    single = static_cast<float>(error);
    drift = static_cast<float>(real_error);
  }

  Trials trials;

  // For Expected::noise. `scatter` comes from long sums. `single` is the largest rounding that is
  // not in one, and `drift` is what that would really add.
  float scatter = 0;
  float single = 0;
  float drift = 0;

 private:
  // A std::variant would not fit in an opsweep::Real.
  bool is_sum_ = false;
  union {
    FactorNoise of_factor_;
    SumNoise of_sum_;
  };
};

template <class Real>
struct Noisy {
  TrackedValue<Real> number;
  Noise noise = {};
};

template <class Real>
class NoiseRules : public Functions<Real> {
 public:
  using Number = TrackedValue<Real>;
  using Functions<Real>::Functions;
  using Functions<Real>::arith;

  // Whether the product of two numbers that have no noise may have some.
  bool makes_noise(const Number& a, const Number& b) const {
    return makes_noise_of_elements(a, b) || is_computed_operand(a, b) || is_computed_operand(b, a);
  }

  bool makes_noise_of_elements(const Number& a, const Number& b) const {
    return arith.accuracy.multiplier || is_subnormal_factor(a) || is_subnormal_factor(b);
  }

  // With the least error that its noise allows, for a number whose noise is followed no further.
  [[gnu::noinline]] Noisy<Real> resolved(const Noisy<Real>& argument) const {
    Noisy<Real> x = settled(argument);
    const double saved = x.noise.trials.saved();
    if (!(saved > 0)) return x;
    x.number.error = std::max(x.number.error - saved, 0.0);
    x.noise.add_scatter(x.noise.trials.scatter());
    x.noise.trials = {};
    return x;
  }

  Noisy<Real> noisy_sum(const Noisy<Real>& left, const Noisy<Real>& right) const {
    const bool swaps =
        right.number.is_sum() && !left.number.is_sum() && !left.number.is_empty_sum();
    const Noisy<Real>& a = swaps ? right : left;
    Noisy<Real> b = swaps ? left : right;
    // With a logarithm, add() may finish the other side.
    if (a.number.has(trait::log_sum_exp) || b.number.has(trait::log_sum_exp))
      return {this->add(resolved(a).number, resolved(b).number)};
    SumNoise totals;
    if (b.number.is_finite() && (a.number.is_sum() || a.number.is_empty_sum()))
      totals = make_term(b);
    Noisy<Real> sum{this->add(a.number, b.number)};
    if (!sum.number.is_sum()) return sum;
    add_part(sum.noise, totals, a);
    add_part(sum.noise, totals, b);
    sum.noise.set(totals);
    if (sum.number.kept.length > a.number.kept.length) {
      each_rounding(b, [&](float factor, double amplitude) {
        this->terms_.add_noise(sum.number, factor, amplitude);
      });
    }
    return sum;
  }

  static Noisy<Real> noisy_negative(Noisy<Real> x) {
    x.number = Sums<Real>::negate(x.number);
    x.noise.drift = -x.noise.drift;
    x.noise.trials.negate();
    if (x.number.is_sum()) {
      const SumNoise own = x.noise.of_sum();
      x.noise.set(SumNoise{own.total, -own.net, own.squares, -own.elements, own.squared_elements});
    } else {
      FactorNoise own = x.noise.of_factor();
      own.as_term.element = -own.as_term.element;
      x.noise.set(own);
    }
    return x;
  }

  Noisy<Real> noisy_product(Noisy<Real> a, Noisy<Real> b) const {
    if (a.number.is_sum()) a = settled(a);
    if (b.number.is_sum()) b = settled(b);
    FactorNoise own;
    Noisy<Real> product{this->multiply(a.number, b.number, &own.roundings)};
    if (!product.number.is_finite()) return product;
    add_scaled(product, own, a, b.number.as_double());
    add_scaled(product, own, b, a.number.as_double());
    for (const auto& [x, other] : {std::pair{&a.number, &b.number}, {&b.number, &a.number}}) {
      if (is_computed_operand(*x, *other)) set_operand(own.as_term, *x, *other);
      if (!product.number.has(trait::contraction) || !is_subnormal_factor(*x)) continue;
      // tensor_core.hpp's subnormal_loss. A factor that is smaller still is rounded to 0.
      const double lift = std::min(this->least_normal_factor_ / x->magnitude(), 0x1p11);
      own.as_term.alignment += static_cast<float>(lift * alignment_loss);
    }
    product.noise.set(own);
    return product;
  }

  Noisy<Real> noisy_quotient(const Noisy<Real>& left, const Noisy<Real>& right) const {
    const Noisy<Real> a = settled(left), b = settled(right);
    Noisy<Real> quotient{this->divide(a.number, b.number)};
    if (!quotient.number.is_finite() || !b.number.is_finite()) return quotient;
    FactorNoise own;
    add_scaled(quotient, own, a, 1 / b.number.as_double());
    quotient.noise.carry(b.noise, -quotient.number.as_double() / b.number.as_double());
    quotient.noise.set(own);
    return quotient;
  }

  Noisy<Real> noisy_exp(const Noisy<Real>& argument) const {
    Noisy<Real> x = settled(argument);
    Noisy<Real> y{this->unary(opsweep_exp, x.number)};
    if (!y.number.is_finite() || !x.number.is_finite()) return y;
    each_rounding(
        x, [&](float factor, double amplitude) { x.noise.trials.add_rounding(factor, amplitude); });
    y.noise.trials.add(x.noise.trials, y.number.as_double());
    y.noise.trials.pass_exponential();
    return y;
  }

  // The noise goes on only if a kernel must choose the same operand.
  Noisy<Real> noisy_min(const Noisy<Real>& left, const Noisy<Real>& right, bool drops_nan) const {
    const Noisy<Real> a = settled(left), b = settled(right);
    const Number x = this->finished(a.number), y = this->finished(b.number);
    if (!(std::abs(x.as_double() - y.as_double()) > x.error + y.error))
      return {this->min(resolved(a).number, resolved(b).number, drops_nan)};
    return {this->min(x, y, drops_nan), closed((x.value < y.value ? a : b).noise)};
  }

  // After a rounding that the kernel may or may not do.
  Noisy<Real> stored(const Noisy<Real>& argument, const NarrowType& type) const {
    const Noisy<Real> x = settled(argument);
    const Number before = this->finished(x.number);
    if (before.is_unbounded()) return {Number::unbounded()};
    if (!before.is_finite()) return {before};
    Noisy<Real> y{{before.value, before.error}, closed(x.noise)};
    y.number.traits = before.traits & trait::exponential;
    if (type.holds(arith.working)) return y;
    FactorNoise own = y.noise.of_factor();
    y.number = this->narrowed(y.number, type, &own.roundings);
    if (y.number.is_unbounded()) return {y.number};
    y.noise.set(own);
    const double error = y.number.error - before.error, value = before.as_double();
    if (error > 0 && type.precision <= arith.dtype.precision) y.number.traits |= trait::stored;
    if (!type.truncates) y.noise.take_single(error, type.range->round(value) - value);
    return y;
  }

 private:
  // A sum with RoundingNoise's bound on its terms' roundings in place of their total.
  [[gnu::noinline]] Noisy<Real> settled(Noisy<Real> x) const {
    const SumNoise own = x.noise.of_sum();
    if (own.total == 0 || x.number.count <= this->few_terms) return x;
    double saved = 0;
    if (arith.sums == SumModel::ideal) {
      const RoundingNoise totals{own.total, own.net, own.squares, {}};
      saved = totals.total - totals.bound(SumModel::ideal);
      x.noise.add_scatter(totals.scatter(SumModel::ideal));
    } else if (const auto* seen = this->measured(x.number, this->rule_for(x.number))) {
      saved = std::min(seen->noise_saved, own.total);
      x.noise.add_scatter(seen->scatter);
    }
    x.number.error = std::max(x.number.error - saved, 0.0);
    x.noise.trials.lower(saved);
    x.noise.single = x.noise.drift = 0;
    x.noise.set(SumNoise{0, 0, 0, own.elements, own.squared_elements});
    return x;
  }

  // For a number that is no longer a sum or a product.
  static Noise closed(Noise noise) {
    noise.set(FactorNoise{noise.of_factor().roundings});
    return noise;
  }

  // Whether tensor cores would have to round x to multiply it by `other`, as they do the weights
  // of an attention.
  bool is_computed_operand(const Number& x, const Number& other) const {
    return other.has(trait::matrix_element) && !x.is_operand() && arith.rounds_on_store();
  }

  bool is_subnormal_factor(const Number& x) const {
    return x.magnitude() < this->least_normal_factor_ && x.magnitude() != 0;
  }

  // A weight that is exact here need not be so once the kernel has normalised it.
  void set_operand(FactorNoise::AsTerm& cost, const Number& x, const Number& element) const {
    const double least_error = x.has(trait::exponential) ? arith.u * x.magnitude() : 0;
    const double error = NarrowType::of(arith.dtype)
                             .rounding_error(x.as_double(), std::max(x.error, least_error), arith);
    const bool rounds = error < infinity && !x.has(trait::stored);
    cost.operand = rounds ? Roundings::of(x.as_double(), error) : Roundings::One{};
    if (has_narrow_range(arith.dtype)) cost.element = static_cast<float>(element.as_double());
  }

  // Charges a product what tensor cores would cost it.
  static SumNoise make_term(Noisy<Real>& x) {
    if (x.number.is_sum()) return {};
    FactorNoise own = x.noise.of_factor();
    const FactorNoise::AsTerm cost = own.as_term;
    x.number.error += (double{cost.operand.share} + cost.alignment) * x.number.magnitude();
    own.roundings.add(cost.operand);
    x.noise.set(own);
    return {.elements = cost.element, .squared_elements = double{cost.element} * cost.element};
  }

  static void each_rounding(const Noisy<Real>& x, auto visit) {
    const FactorNoise own = x.noise.of_factor();
    for (const Roundings::One& one : own.roundings.all) {
      const double amplitude = one.share * x.number.as_double();
      if (Trials::can_hold(amplitude)) visit(one.factor, amplitude);
    }
  }

  static void add_part(Noise& noise, SumNoise& totals, const Noisy<Real>& part) {
    noise.carry(part.noise, 1);
    const SumNoise own = part.noise.of_sum();
    totals = {totals.total + own.total, totals.net + own.net, totals.squares + own.squares,
              totals.elements + own.elements, totals.squared_elements + own.squared_elements};
    each_rounding(part, [&](float factor, double amplitude) {
      totals.total += std::abs(amplitude);
      totals.net += amplitude;
      totals.squares += amplitude * amplitude;
      noise.trials.add_rounding(factor, amplitude);
    });
  }

  // For a result that is x times `scale`.
  //
  // If x is a weighted sum that is being scaled down, the kernel may scale the weights before it
  // rounds them to the dtype. Each may then underflow, which moves the result by that underflow
  // times its element. Those add up as RoundingNoise says.
  void add_scaled(Noisy<Real>& result, FactorNoise& own, const Noisy<Real>& x, double scale) const {
    result.noise.carry(x.noise, scale);
    const FactorNoise factor = x.noise.of_factor();
    for (const Roundings::One& one : factor.roundings.all) {
      if (one.share > 0) own.roundings.add(one);
    }
    if (factor.as_term.operand.share > own.as_term.operand.share ||
        factor.as_term.alignment > own.as_term.alignment)
      own.as_term = factor.as_term;
    const SumNoise sum = x.noise.of_sum();
    if (sum.squared_elements == 0 || std::abs(scale) >= 1) return;
    const double walk = 3.5 * std::sqrt(sum.squared_elements);
    result.number.error += arith.underflow_of(arith.dtype) * (std::abs(sum.elements) + walk);
  }
};

}  // namespace opsweep::reference
