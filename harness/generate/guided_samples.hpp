// What the cases of one space have compared, and which values would make a comparison go otherwise.
#pragma once

#include <unordered_map>

#include "harness/generate/guided_model.hpp"
#include "harness/generate/guided_space.hpp"

namespace opsweep::guided {

// A case that has run.
struct Sample {
  Point point;
  std::vector<Comparison> trace;
  bool reached_new_lines = false;
};

// One comparison of one sample.
struct Visit {
  std::size_t sample = 0;
  std::size_t position = 0;  // in its trace
};

class Samples {
 public:
  explicit Samples(Space space) : space_(std::move(space)) {}

  const Space& space() const { return space_; }
  const Sample& operator[](std::size_t sample) const { return samples_[sample]; }
  const Comparison& operator[](Visit visit) const {
    return samples_[visit.sample].trace[visit.position];
  }
  std::size_t size() const { return samples_.size(); }
  bool has(const Point& point) const;
  void add(Sample sample);

  // Where a site was seen, in the order of the samples.
  const std::vector<Visit>& visits(std::uint64_t site) const { return sites_.at(site).visits; }

  bool has_changed(std::uint64_t site) const { return sites_.at(site).changes; }

  // Whether its operands have been seen to change, or one of them equals a variable.
  bool follows_a_variable(Visit visit) const;

  // The last few comparisons before this one that do so, nearest first.
  std::vector<Visit> context(Visit visit) const;

  // See Model::period; 1 if there is no model.
  std::int64_t period(Visit visit, std::size_t variable) const;

  // Whether its model is only near the truth, as that of a rounded quotient is.
  bool is_estimated(Visit visit, std::size_t variable) const;

  // The step of a variable that keeps the sample's remainders equal to what they are compared with.
  std::int64_t stride(std::size_t sample, std::size_t variable) const;

  // A compiler may test for several cases of a switch at once: `i <= 40 && (1 << i & mask) != 0`.
  // If this looks like the first of those tests, at its limit, these are the values for each lower
  // i.
  std::vector<double> values_of_a_bit_test(Visit visit, std::size_t variable) const;

  // The sample's point, with each size brought down to just past the largest constant below it that
  // it was compared with.
  Point trimmed(std::size_t sample) const;

  // The cheapest new point, one variable away from the sample's, at which the comparison should
  // have this outcome. It keeps the outcomes of the first `kept` of the context, and of as many
  // more as it can, since they may be what leads to the comparison.
  std::optional<Point> solve(Visit visit, Outcome outcome, std::size_t kept) const;

 private:
  struct Site {
    std::vector<Visit> visits;
    bool changes = false;
    std::vector<std::size_t> equal_variables;  // that one of its operands has equalled every time
  };

  Observation observe(Visit visit, std::size_t variable) const;
  std::optional<std::size_t> tied_by(Visit visit, std::size_t variable) const;
  bool leads_to(Visit earlier, Visit later) const;
  std::optional<Model> model_of(Visit visit, std::size_t variable) const;
  std::vector<double> solutions(Visit visit, Outcome outcome, std::size_t kept,
                                std::size_t variable) const;

  Space space_;
  std::vector<Sample> samples_;
  std::unordered_map<std::uint64_t, Site> sites_;
};

}  // namespace opsweep::guided
