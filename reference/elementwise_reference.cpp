#include "reference/elementwise_reference.hpp"

#include "core/runs.hpp"
#include "reference/bound/broadcast_sum.hpp"
#include "reference/bound/quotient.hpp"

namespace opsweep::reference {
namespace {

constexpr std::int64_t block_elements = 256;     // whose Expected stay in the first-level cache
constexpr std::int64_t precheck_elements = 512;  // likewise, as doubles

// Follows the inputs while an output's elements, or the terms of one element's sum, are visited.
class Cursor {
 public:
  Cursor(const Shape& shape, const Shapes& strides, std::int64_t first) {
    for (const Shape& own : strides) walks_.emplace_back(shape, own, first);
  }
  std::int64_t operator[](std::size_t input) const { return walks_[input].offset(); }
  void next() {
    for (Walk& walk : walks_) walk.next();
  }

 private:
  std::vector<Walk> walks_;
};

class ElementwiseReference final : public Reference {
 public:
  ElementwiseReference(const OutputRules& rules, const Case& c, int output,
                       const Accuracy& accuracy)
      : rules_(rules),
        inputs_(c.inputs),
        accuracy_(accuracy),
        input_format_(format_of(c.dtype.input)),
        format_(format_of(c.dtype.output)),
        arith_(format_, accuracy) {
    const auto spec = c.shared_spec();
    const IterationSpace& space = spec->space;
    const IterationSpace::Axes& kept = space.outputs[output];
    IterationSpace::Axes summed;
    for (int axis = 0; axis < std::ssize(space.extents); ++axis) {
      if (std::find(kept.begin(), kept.end(), axis) == kept.end()) summed.push_back(axis);
    }
    output_shape_ = space.shape(kept);
    sum_shape_ = space.shape(summed);
    terms_ = element_count(sum_shape_);
    for (const IterationSpace::Axes& input : space.inputs) {
      output_strides_.push_back(space.strides_along(input, kept));
      sum_strides_.push_back(space.strides_along(input, summed));
    }
    flushing_sum_ = rules.gradient && accuracy.may_sum && arith_.accumulator.dtype == DType::f32 &&
                    !has_narrow_range(format_);
  }

  void expect(const Sink& sink, const Array* /*got*/) const override {
    expect_some(sink, 0, element_count(output_shape_));
  }

  void expect_fast(const Precheck& precheck, const Sink& sink, const Array& got) const override {
    if (terms_ != 1 || accuracy_.flushes_subnormals || !has_simd_path(input_format_))
      return expect(sink, &got);
    std::vector<Runs> runs;
    runs.reserve(inputs_.size());
    for (const Shape& strides : output_strides_) runs.emplace_back(output_shape_, strides);
    // Only the scalar path can tell which side of a step a result is on, so a step gets no budget.
    const double ulps = rules_.simd_rule == simd::Elementwise::none || rules_.step != Step::none
                            ? 0
                            : evaluate<double>({.a = 1, .b = 1}).ulps;
    Buffers buffers;
    int credit = 3;  // once most blocks fail the pre-check, it is a waste of time
    for (std::int64_t first = 0; first < got.size(); first += precheck_elements) {
      if (credit == 0) return expect_some(sink, first, got.size());
      Estimates estimates{{first, std::min(precheck_elements, got.size() - first)}, buffers.exact};
      read_operands(runs, estimates.where, buffers);
      // The SIMD functions are not accurate enough to judge a declared correct rounding.
      if (rules_.simd_rule != simd::Elementwise::none &&
          (rules_.integer != nullptr || accuracy_.ulps != 0)) {
        simd::apply(rules_.simd_rule, buffers.operands[0], buffers.operands[1], buffers.exact,
                    estimates.where.length);
        estimates.common_ulps = ulps;
      } else {
        estimate(buffers, estimates);
      }
      const bool passed = precheck(estimates);
      if (!passed) expect_some(sink, first, first + estimates.where.length);
      credit += passed ? 1 : -1;
    }
  }

  std::optional<Expected> recompute(std::int64_t index) const override {
    Expected expected;
    if (format_.is_float()) {
      expect_real<BigFloat>(index, {&expected, 1});
    } else {
      expect_integer(index, {&expected, 1});
    }
    return expected;
  }

  std::string explain_step(std::int64_t index) const override {
    if (rules_.step == Step::none) return {};
    const Cursor element(output_shape_, output_strides_, index);
    if (!format_.is_float()) {
      return explain_quotient(rules_.step, format_.to_integer(inputs_[0][element[0]]),
                              format_.to_integer(inputs_[1][element[1]]));
    }
    Cursor term(sum_shape_, sum_strides_, 0);
    for (std::int64_t i = 0; i < terms_; ++i, term.next()) {
      const Operands given = operands(element, term);
      if (terms_ == 1 || evaluate<BigFloat>(given).neighbour) {
        return explain_quotient(rules_.step, given.a, given.b, format_, accuracy_);
      }
    }
    return {};
  }

 private:
  using Buffer = double[precheck_elements + simd_padding];
  struct Buffers {
    alignas(64) Buffer operands[3], exact, atol, ulps;
  };

  void expect_some(const Sink& sink, std::int64_t first, std::int64_t end) const {
    std::vector<Expected> block;
    for (; first < end; first += block_elements) {
      block.resize(std::min(block_elements, end - first));
      if (!format_.is_float()) {
        expect_integer(first, block);
      } else if (needs_binary128(format_)) {
        expect_real<Quad>(first, block);
      } else {
        expect_real<double>(first, block);
      }
      sink(first, block);
    }
  }

  void read_operands(const std::vector<Runs>& runs, const StridedRange& where,
                     Buffers& buffers) const {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      const Array& array = inputs_[input];
      double* const to = buffers.operands[input];
      for (std::int64_t done = 0; done < where.length;) {
        const auto [offset, length, step] = runs[input].at(where.first + done, where.length - done);
        if (step != 0) {
          simd::widen(array, {offset, length, step}, to + done);
        } else {
          std::fill_n(to + done, length, input_format_.to_double(array[offset]));
        }
        done += length;
      }
      std::fill_n(to + where.length, simd_padding, 1);
    }
  }

  // Estimates from the scalar rule. An element with a second right answer gets a bound of 0, so
  // that any result but the correctly rounded one goes to the scalar path.
  void estimate(Buffers& buffers, Estimates& estimates) const {
    estimates.atol = buffers.atol;
    estimates.ulps = buffers.ulps;
    estimates.any_zero_sign = true;
    for (std::int64_t i = 0; i < estimates.where.length; ++i) {
      const auto read = [&](std::size_t input) {
        return input < inputs_.size() ? buffers.operands[input][i] : 0;
      };
      const Term<double> term = apply_rule<double>(
          rules_.gradient ? Operands{read(1), read(2), read(0)} : Operands{read(0), read(1)});
      const bool plain = !term.neighbour && !term.also &&
                         !(flushing_sum_ && std::abs(term.value) < 2 * format_.min_normal());
      buffers.exact[i] = term.value;
      buffers.ulps[i] = plain ? term.ulps : 0;
      buffers.atol[i] = !term.judged || term.atol == infinity ? infinity : plain ? term.atol : 0;
      estimates.any_zero_sign = estimates.any_zero_sign && (term.any_zero_sign || !term.judged);
    }
  }

  Operands operands(const Cursor& element, const Cursor& term) const {
    const auto read = [&](std::size_t i) {
      return i < inputs_.size() ? input_format_.to_double(inputs_[i][element[i] + term[i]]) : 0;
    };
    if (rules_.gradient) return {.a = read(1), .b = read(2), .dy = read(0)};
    return {.a = read(0), .b = read(1)};
  }

  // A gradient means nothing where the forward result is NaN or an operand is infinite.
  bool has_gradient(const Operands& given) const {
    return std::isfinite(given.a) && std::isfinite(given.b) && !std::isinf(given.dy) &&
           !(rules_.forward_is_nan != nullptr && rules_.forward_is_nan(given.a, given.b));
  }

  template <class Real>
  Term<Real> apply_rule(const Operands& given) const {
    if (rules_.gradient && !has_gradient(given)) return {.judged = false};
    Term<Real> term = rules_.real(Point<Real>(given, format_, accuracy_));
    term.any_zero_sign = term.any_zero_sign || rules_.gradient;
    if (accuracy_.ulps) term.ulps = *accuracy_.ulps;
    return term;
  }

  // A kernel that flushes may give the result for the operands as they are, or for them flushed.
  template <class Real>
  Term<Real> evaluate(const Operands& given) const {
    Term<Real> term = apply_rule<Real>(given);
    if (!accuracy_.flushes_subnormals) return term;
    Operands flushed = given;
    bool any = false;
    for (double* operand : {&flushed.a, &flushed.b, &flushed.dy}) {
      if (!input_format_.is_subnormal(*operand)) continue;
      *operand = std::copysign(0.0, *operand);
      any = true;
    }
    if (!any) {
      term.judged = term.judged && !term.subnormal_inside;
      return term;
    }
    const Term<Real> other = apply_rule<Real>(flushed);
    term.judged = term.judged && other.judged && terms_ == 1;
    if (!term.also) term.also = format_.round(static_cast<double>(other.value));
    return term;
  }

  template <class Real>
  void expect_real(std::int64_t first, std::span<Expected> elements) const {
    Cursor element(output_shape_, output_strides_, first);
    Cursor term(sum_shape_, sum_strides_, 0);
    for (Expected& expected : elements) {
      if (terms_ == 1) {
        const Operands given = operands(element, term);
        expected = expect_one(evaluate<Real>(given), format_);
        expected.special_inputs =
            !std::isfinite(given.a) || !std::isfinite(given.b) || !std::isfinite(given.dy);
      } else {
        BroadcastSum<Real> sum(arith_);
        for (std::int64_t i = 0; i < terms_; ++i, term.next()) {
          sum.add(evaluate<Real>(operands(element, term)));
        }
        expected = sum.result();
      }
      expected.may_flush = flushing_sum_ || accuracy_.flushes_subnormals;
      element.next();
    }
  }

  void expect_integer(std::int64_t first, std::span<Expected> elements) const {
    Cursor element(output_shape_, output_strides_, first);
    for (Expected& expected : elements) {
      const auto result = rules_.integer(format_.to_integer(inputs_[0][element[0]]),
                                         format_.to_integer(inputs_[1][element[1]]));
      expected = {};
      expected.judged = result.has_value();
      expected.bits = static_cast<Bits>(result.value_or(0)) & format_.mask();
      element.next();
    }
  }

  const OutputRules& rules_;
  const Arrays& inputs_;
  const Accuracy& accuracy_;
  const Format& input_format_;
  const Format& format_;
  const Arithmetic arith_;
  Shape output_shape_, sum_shape_;
  Shapes output_strides_, sum_strides_;
  std::int64_t terms_;
  bool flushing_sum_;  // a lone term may still go through a float atomic
};

}  // namespace

std::unique_ptr<Reference> elementwise_reference(const OutputRules& rules, const Case& c,
                                                 int output, const Accuracy& accuracy) {
  return std::make_unique<ElementwiseReference>(rules, c, output, accuracy);
}

}  // namespace opsweep::reference
