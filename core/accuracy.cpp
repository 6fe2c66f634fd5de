#include "core/accuracy.hpp"

namespace opsweep {

Accuracy Accuracy::of_output(int output, DType input) const {
  Accuracy own = *this;
  // Fast math changes float arithmetic alone. It flushes the subnormals of a float, and those of
  // f16 are normal floats.
  const Format& format = format_of(input);
  own.fast_math = fast_math && format.is_float() && format.compute == DType::f32;
  if (own.fast_math && format.max_exponent == format_of(DType::f32).max_exponent)
    own.flushes_subnormals = true;

  const auto declared = outputs.find(output);
  if (declared == outputs.end()) return own;
  own.stochastic_rounding = declared->second.stochastic_rounding;
  if (declared->second.tolerance || declared->second.ulps) {
    own.tolerance = declared->second.tolerance;
    own.ulps = declared->second.ulps;
  }
  return own;
}

}  // namespace opsweep
