// What the evaluator knows of each element of a node: its exact value, and how far a kernel's may
// be.
//
// Worst-case bounds multiply by about sqrt(K) in each matrix product, and are useless after two. So
// where a sum has terms with errors, it combines those errors statistically, and the worst case is
// only the outer limit. The judge makes two tries, as it does for any sum:
//
// - SumModel::ideal takes the terms' errors as independent, and adds them in quadrature.
// - SumModel::measured does not. It follows 16 samples of the error through the graph, to first
//   order. Each operation adds its own bound to each sample, with a random sign. Equal values get
//   equal signs, since they round alike. An error that many terms share, such as that of a row's
//   scale, therefore adds up in the samples as it would in a kernel.
#pragma once

#include <memory>

#include "reference/bound/error_bounded.hpp"

namespace opsweep::reference::graph {

using Index = std::int64_t;

constexpr int sample_count = 16;

struct Samples : std::array<double, sample_count> {
  void add(const Samples& other, double factor) {
    for (int s = 0; s < sample_count; ++s) (*this)[s] += factor * other[s];
  }

  // `scale` is about their magnitude, so that the squares stay in range.
  double root_mean_square(double scale) const {
    if (!(scale > 0 && scale < infinity)) return 0;
    double squares = 0;
    for (const double sample : *this) squares += (sample / scale) * (sample / scale);
    return scale * std::sqrt(squares / sample_count);
  }
};

// The error that a sum takes from its terms. `linear` is the worst case, `independent` the root sum
// of squares of the terms' sampled errors, and `sampled` the root mean square of its own samples.
//
// A rounding's standard deviation is 0.42 of its bound, so 2.75 `independent` is 6.5 of them. That
// figure pools the samples of all the terms, and so is steady. `sampled` is there for errors that
// are correlated. It has only 16 samples, and gets a chosen 3.5, which is over 8 deviations.
inline double carried_error(double linear, double independent, double sampled) {
  return std::min(linear, std::max(2.75 * independent, 3.5 * sampled));
}

// The steps that an element depends on, and whose side rounding may change: none, one that has
// this number, or several.
using StepId = std::uint32_t;
constexpr StepId several_steps = UINT32_MAX;
constexpr StepId first_tie =
    1U << 31;  // from here, a choice among the indices of one of Pass::ties

inline bool is_one_step(StepId id) { return id != 0 && id < first_tie; }

inline StepId joined(StepId a, StepId b) {
  return a == 0 || a == b ? b : b == 0 ? a : several_steps;
}

// An infinite error means unbounded, as in ErrorBounded. An infinite value with no error is an
// infinity that a kernel must have too.
template <class Real>
struct Number {
  Real value = 0;
  double error = 0;

  double as_double() const { return static_cast<double>(value); }
  double magnitude() const { return std::abs(as_double()); }
  bool is_unbounded() const { return error == infinity; }
  bool is_nan() const { return !is_unbounded() && std::isnan(as_double()); }
  bool is_finite() const { return magnitude() + error < infinity; }

  static Number unbounded() { return {0, infinity}; }
};

template <class Real>
struct Tensor {
  explicit Tensor(Index count) : size(count), numbers(new Slot[count]) {}

  Number<Real>& operator[](Index i) { return numbers[i].number; }
  const Number<Real>& operator[](Index i) const { return numbers[i].number; }

  StepId step(Index i) const { return steps.empty() ? 0 : steps[i]; }
  void add_step(Index i, StepId id) {
    if (id == 0) return;
    steps.resize(size);
    steps[i] = joined(steps[i], id);
  }

  // Element i depends on element j of an operand, with this derivative.
  void carry(Index i, const Tensor& operand, Index j, double slope) {
    add_step(i, operand.step(j));
    if (operand.samples.empty() || slope == 0 || !std::isfinite(slope)) return;
    if (operand[j].is_finite()) samples_at(i).add(operand.samples[j], slope);
  }

  void copy(Index i, const Tensor& from, Index j) {
    (*this)[i] = from[j];
    if (from.has_more()) carry(i, from, j, 1);
  }

  Samples& samples_at(Index i) {
    samples.resize(size);
    return samples[i];
  }

  // Whether anything but values and bounds must be carried from it.
  bool has_more() const { return !steps.empty() || !samples.empty(); }

  bool is_exact() const {
    for (Index i = 0; i < size; ++i) {
      if ((*this)[i].error != 0) return false;
    }
    return true;
  }

  // So that a new tensor is not filled twice.
  union Slot {
    Slot() {}  // NOLINT(modernize-use-equals-default): that would delete it
    Number<Real> number;
  };

  Index size;
  std::unique_ptr<Slot[]> numbers;
  std::vector<Samples> samples;  // empty where all are 0
  std::vector<StepId> steps;     // likewise
};

}  // namespace opsweep::reference::graph
