// An operator of the catalogue inside a graph keeps its own bound, which admits every good formula.
//
// That bound is for exact inputs. Where the inputs have errors, the node's formula carries those
// and gives the value, and the catalogue's bound is taken at the nearest inputs of the dtype.

#include "reference/graph/operations.hpp"

namespace opsweep::reference::graph {
namespace {

// A budget in ULP counts from the correctly rounded result, which is half an ULP further. A 16-bit
// result has a `cast` after it for that half, and its budget is that of a float.
template <class Real>
Number<Real> number_of(const Expected& expected, const Arithmetic& arith, const Format& format) {
  const double rounded = format.to_double(expected.bits);
  const bool has_two_answers = expected.also && !(*expected.also == rounded);
  if (!expected.judged || expected.overflows || has_two_answers) return Number<Real>::unbounded();
  if (!std::isfinite(rounded)) return {rounded};
  const double ulp = format.ulp(rounded);
  Number<Real> x{Real(rounded) + Real(expected.excess * ulp), expected.ulps * ulp + expected.atol};
  if (x.error > 0 || expected.excess != 0) x.error += arith.u * x.magnitude() * 2 + arith.tiny;
  if (expected.may_flush && format.is_subnormal(rounded)) x.error += x.magnitude();
  return x;
}

}  // namespace

template <class Real>
CalledCase called_case(const Context<Real>& ctx) {
  const Node& node = ctx.node;
  const Format& format = ctx.arith.dtype;
  CalledCase call{{node.callee, format.dtype, {}, node.attributes}, true};
  for (std::size_t k = 1; k < ctx.operands.size(); ++k) {
    const Tensor<Real>& operand = ctx.operand(k);
    Array& array = call.c.inputs.emplace_back(Array::unfilled(format.dtype, ctx.shape_of(k)));
    for (Index i = 0; i < operand.size; ++i) {
      const Number<Real>& x = operand[i];
      const Bits bits = format.from_double(x.as_double());
      array.set(i, bits);
      const double rounded = format.to_double(bits);
      // The catalogue allows for flushing by itself.
      const bool only_flushes = format.is_subnormal(rounded) && x.error == x.magnitude() &&
                                ctx.arith.accuracy.flushes_subnormals;
      call.is_exact = call.is_exact && (x.error == 0 || only_flushes) &&
                      (Real(rounded) == x.value || std::isnan(rounded));
    }
  }
  complete_for_judging(call.c);
  return call;
}

template <class Real>
Tensor<Real> called(const Context<Real>& ctx, const CalledCase& call) {
  const Format& format = ctx.arith.dtype;
  Accuracy accuracy = ctx.arith.accuracy;
  accuracy.ulps.reset();
  accuracy.rounded_logsumexp = true;  // as in any fused cross entropy
  const ErrorKind kind = call.c.op->is_pointwise() ? one_operation : several_operations;
  Tensor<Real> result = ctx.blank();
  const auto put = [&](Index i, const Expected& expected) {
    const Number<Real> own = number_of<Real>(expected, ctx.arith, format);
    result[i] = own;
    if (!call.is_exact) {
      const Number<Real>& formula = ctx.operand(0)[i];
      const bool agree =
          own.is_finite() ? formula.is_finite()
                          : !own.is_unbounded() && !formula.is_unbounded() &&
                                (own.value == formula.value || (own.is_nan() && formula.is_nan()));
      result[i] = agree ? Number<Real>{formula.value, formula.error + own.error}
                        : Number<Real>::unbounded();
      result.carry(i, ctx.operand(0), i, 1);
    }
    ctx.add_error(result, i, own.error, kind, format);
    if (expected.steps == 0 || !own.is_finite()) return;
    if (accuracy.either_step) return ctx.add_step(result, i, Real(expected.step_low));
    ctx.pass.met_quotient = true;
    if (ctx.pass.misses_quotients) result[i].value = expected.step_low;
  };
  call.c.op->reference(call.c, ctx.node.output, accuracy)
      ->expect(
          [&](Index first, std::span<const Expected> elements) {
            for (const Expected& expected : elements) put(first++, expected);
          },
          nullptr);
  return result;
}

template CalledCase called_case(const Context<double>& ctx);
template CalledCase called_case(const Context<Quad>& ctx);
template Tensor<double> called(const Context<double>& ctx, const CalledCase& call);
template Tensor<Quad> called(const Context<Quad>& ctx, const CalledCase& call);

}  // namespace opsweep::reference::graph
