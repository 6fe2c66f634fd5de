// Infers how a comparison's operands follow one size or attribute, from a few observed values.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "harness/generate/guided_comparison.hpp"

namespace opsweep::guided {

// How a comparison's operands stand. The host does not say which test it makes, so these are the
// cases that any test could tell apart. The last three are edges: each side of a threshold, and
// the start of an unsigned range.
enum class Outcome { equal, less, greater, negative, one_less, one_more, zero };

// One of the first four. `negative` is for an integer operand below 0: a compiler turns
// `n > 5000 && n < 5010` into the unsigned `n - 5001 < 9`, which a negative operand fails.
Outcome outcome_of(const Comparison& comparison);
bool has_outcome(const Comparison& comparison, Outcome outcome);

struct Observation {
  double x;  // the variable's value
  Comparison seen;
};

// Each operand is a linear function of x. One of them may then be taken modulo a constant, as in
// `n % 384`, or have its bits rotated, which is how nvcc divides the cases of a switch by a power
// of two. A rounded quotient such as `n / 4` is taken for a line, and so is only near the truth.
class Model {
 public:
  // From observations that differ in this variable alone. Nothing if no form fits them, or if the
  // operands do not change.
  static std::optional<Model> fit(std::vector<Observation> observations);

  // Takes an operand that equals x to be x.
  static std::optional<Model> guess(const Observation& observation);

  // The same form, through an observation for which other variables have changed.
  Model through(const Observation& observation) const;

  // The same slopes, for a site that has been seen only once.
  Model lent_to(const Observation& observation) const;

  Comparison at(double x) const;

  // Whether it gives every observation, and is not merely near them.
  bool is_exact() const { return is_exact_; }

  // Values of x at which the outcome changes, if it does not repeat.
  std::vector<double> roots() const;

  // The step of x after which outcomes repeat, or between the values that a rotation keeps small.
  std::int64_t period() const;

 private:
  explicit Model(const Observation& anchor, int rotation = 0);
  static std::optional<Model> fit_exactly(const std::vector<Observation>& all, int rotation);
  static std::optional<Model> fit_remainder(const std::vector<Observation>& all);
  static std::optional<Model> fit_steps(const std::vector<Observation>& all);
  static Model between(const Observation& one, const Observation& other, int rotation = 0);

  Observation anchor_;
  std::array<double, 2> values_;  // of the operands at the anchor, before any rotation
  std::array<double, 2> slopes_{};
  int rotation_;
  std::int64_t modulus_ = 0;
  bool is_exact_ = true;
};

}  // namespace opsweep::guided
