// What a kernel promises about its results, and what a reference expects of one element.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "core/format.hpp"

namespace opsweep {

// |got - exact| <= atol + rtol * |exact|
struct Tolerance {
  double rtol = 0;
  double atol = 0;
};

// The format that a matrix product's operands are narrowed to.
struct Multiplier {
  const char* name;
  int precision;
  DType range;  // the dtype whose exponents it has
};

inline constexpr Multiplier multipliers[] = {{"tf32", 11, DType::f32},
                                             {"f16", 11, DType::f16},
                                             {"bf16", 8, DType::bf16},
                                             {"f32", 24, DType::f32},
                                             {"f64", 53, DType::f64}};

// What is declared of one output alone. Either bound replaces both of the kernel's.
struct OutputAccuracy {
  std::optional<Tolerance> tolerance;
  std::optional<double> ulps;
  bool stochastic_rounding = false;
};

// How a reference bounds a long sum. The worst case is the outer limit of each.
enum class SumModel {
  measured,    // statistically, as far as the terms are seen to vary. Verdicts rest on this one
  ideal,       // as if they varied at random: tighter and cheaper, so a first try
  worst_case,  // as if every rounding fell the same way
};

struct Accuracy {
  std::optional<Tolerance> tolerance;  // replaces the entire derived bound
  std::optional<double> ulps;          // replaces the operator's ULP budget
  std::optional<DType> accumulator;
  std::optional<Multiplier> multiplier;
  std::function<std::int64_t(std::int64_t)> depth;  // of a sum of n terms; n where unset
  bool may_sum = false;  // the kernel broadcasts, so a gradient of one term may be a sum too
  bool exact_quotient = false;
  bool either_step = false;
  bool any_zero_sign = false;
  bool flushes_subnormals = false;
  bool any_tie_order = false;
  bool fast_math = false;
  bool rounded_logsumexp = false;
  SumModel sums = SumModel::measured;
  bool stochastic_rounding = false;  // only of_output() sets it
  std::map<int, OutputAccuracy> outputs;

  // What holds for one output of a case whose inputs have this dtype. References and the pass rule
  // take this.
  Accuracy of_output(int output, DType input) const;
};

// One element's exact result, as the nearest number of the dtype plus a remainder, and its bound:
// (ulps + 1/2) ULP + atol from the exact result. With both zero, only `bits` passes.
struct Expected {
  Bits bits = 0;      // the correctly rounded result
  double excess = 0;  // the exact result less that, in ULP; on overflow, less the largest number
  double ulps = 0;
  double atol = 0;

  // For the test of systematic error. `noise` is the part of atol that is rounding which differs
  // from row to row. `drift` is what the allowed roundings of intermediates would really add.
  double noise = 0;
  double drift = 0;

  // Results for the neighbouring integer quotient: one value, or an interval in a sum with several.
  int steps = 0;
  double step_low = 0;
  double step_high = 0;

  std::optional<double> also;  // a second right answer, where libraries differ

  const char* remark = nullptr;  // for a finding, where the bound may surprise

  bool judged = true;
  bool coarse = false;     // so wide a bound that it counts as not judged, though a NaN still fails
  bool overflows = false;  // `bits` is infinite and the exact result is not
  bool any_zero_sign = false;
  bool may_flush = false;       // zero passes for a subnormal result
  bool special_inputs = false;  // an operand is NaN or infinite
};

}  // namespace opsweep
