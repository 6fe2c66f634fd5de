#include "core/operator.hpp"
#include "harness/shrink/steps.hpp"

namespace opsweep {
namespace {

std::vector<Bits> simpler_integers(const Format& format, Bits bits) {
  const std::int64_t value = format.to_integer(bits);
  std::vector<Bits> simpler;
  for (const std::int64_t small : {1, 0, -1, 2, -2, 3, -3})
    simpler.push_back(format.from_integer(small));
  for (int shift = 4 * format.bytes; shift > 0; shift /= 2) {
    const std::int64_t unit = std::int64_t{1} << shift;
    simpler.push_back(format.from_integer(value / unit));
    simpler.push_back(format.from_integer(value / unit * unit));
  }
  simpler.push_back(-bits & format.mask());
  return simpler;
}

std::vector<Bits> simpler_floats(const Format& format, Bits bits) {
  std::vector<Bits> simpler;
  for (const double small : {1.0, 0.0, -1.0, 2.0, 0.5, 3.0})
    simpler.push_back(format.from_double(small));
  simpler.push_back(format.magnitude(bits));
  const double value = format.to_double(bits);
  if (!std::isfinite(value) || value == 0) return simpler;
  for (int shift = std::ilogb(value); shift != 0; shift /= 2) {
    simpler.push_back(format.from_double(std::ldexp(value, -shift)));
  }
  for (int kept = 0; kept < format.precision - 1; kept = 2 * kept + 1) {
    const Bits unit = Bits{1} << (format.precision - 1 - kept);
    simpler.push_back(bits & -unit);
  }
  return simpler;
}

// Sets every element of the inputs to 1, but for one of each.
ShrinkStep ones_except(std::vector<std::int64_t> spared) {
  return [spared = std::move(spared)](Case c) {
    for (std::size_t input = 0; input < c.inputs.size(); ++input) {
      Array& array = c.inputs[input];
      for (std::int64_t i = 0; i < array.size(); ++i) {
        if (i != spared[input]) array.set(i, array.format().from_int64(1));
      }
    }
    return made_consistent(std::move(c));
  };
}

// Sets every element of one input.
ShrinkStep filled(std::size_t input, std::int64_t value) {
  return [=](Case c) {
    Array& array = c.inputs[input];
    for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, array.format().from_int64(value));
    return made_consistent(std::move(c));
  };
}

// Scales the operands together. Their quotient stays the same, so a wrong_step fault survives.
ShrinkStep scaled(const std::vector<std::int64_t>& focus, double factor) {
  return [=](Case c) {
    for (std::size_t input = c.op->first_operand; input < c.inputs.size(); ++input) {
      Array& array = c.inputs[input];
      const Format& format = array.format();
      array.set(focus[input], format.from_double(format.to_double(array[focus[input]]) * factor));
    }
    return c;
  };
}

}  // namespace

// Constant inputs are tried first: a fault that survives them shows in any slice of a row.
std::vector<ShrinkStep> fill_steps(const Failure& failure) {
  std::vector<ShrinkStep> steps;
  if (failure.c.op->is_pointwise() || failure.c.setup.repeats != 1) return steps;
  for (std::size_t input = 0; input < failure.c.inputs.size(); ++input) {
    steps.insert(steps.end(), {filled(input, 1), filled(input, 0)});
  }
  return steps;
}

std::vector<ShrinkStep> value_steps(const Failure& failure) {
  if (failure.c.setup.repeats != 1) return {};
  const Arrays& inputs = failure.c.inputs;
  const IterationSpace space = failure.c.space();
  const bool pointwise = failure.c.op->is_pointwise();
  const std::int64_t size =
      pointwise ? element_count(space.extents) : failure.c.spec().largest_tensor();
  std::vector<ShrinkStep> steps{ones_except(std::vector<std::int64_t>(inputs.size(), -1))};
  for (ShrinkStep& step : fill_steps(failure)) steps.push_back(std::move(step));
  const auto& mismatch = failure.fault.mismatch;
  if (element_count(space.extents) == 0 || (!mismatch && size > 1)) return steps;

  const Shape place = mismatch ? space.place(space.outputs[mismatch->output], mismatch->index)
                               : Shape(space.extents.size());
  std::vector<std::int64_t> focus;
  focus.reserve(space.inputs.size());
  for (const IterationSpace::Axes& axes : space.inputs)
    focus.push_back(space.index_at(axes, place));
  steps.push_back(ones_except(focus));

  if (const Format& format = inputs[0].format(); pointwise && format.is_float()) {
    steps.push_back(scaled(focus, -1));
    const int exponent =
        std::clamp(exponent_of(format.to_double(inputs.back()[focus.back()])), -1000, 1000);
    steps.push_back(scaled(focus, two_to(-exponent)));
  }
  // In a small case every element, since a sum's other terms matter too.
  const bool small = size <= (pointwise ? 4 : 8);
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const Format& format = inputs[input].format();
    const std::int64_t first = small ? 0 : focus[input];
    const std::int64_t end = small ? inputs[input].size() : first + 1;
    for (std::int64_t i = first; i < end; ++i) {
      const auto simpler = format.is_float() ? simpler_floats : simpler_integers;
      for (const Bits bits : simpler(format, inputs[input][i])) {
        steps.emplace_back([=](Case c) {
          c.inputs[input].set(i, bits);
          return c;
        });
      }
    }
  }
  return steps;
}

}  // namespace opsweep
