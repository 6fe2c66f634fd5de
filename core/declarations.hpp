// What a kernel declared: which cases it takes, and how close it must come.
#pragma once

#include <string>
#include <vector>

#include "core/accuracy.hpp"
#include "core/case.hpp"

namespace opsweep {

// One declaration as it crosses the plugin boundary.
struct Declaration {
  std::string name;
  std::string text;
  std::vector<double> numbers;

  // As in the source: ".ulps(2)".
  std::string spelled() const;
};

// `.multiple_of` or `.dim`.
struct AxisRule {
  int input = 0;
  int axis = 0;  // from the end if negative
  std::int64_t multiple = 1;
  std::vector<std::int64_t> sizes;  // any, if empty

  bool allows(std::int64_t size) const;
  int least_rank() const { return axis < 0 ? -axis : axis + 1; }
  int axis_in(const Shape& shape) const;
};

struct Declarations {
  Declarations() = default;

  // Throws BadInput for one that is unknown or makes no sense for the operator.
  Declarations(const std::vector<Declaration>& declared, const Operator& op);

  // The declaration that stands between the kernel and a case, or "". A predicate is asked apart,
  // since it is the user's code.
  std::string objection(const CaseSpec& spec) const;
  std::string objection(const Case& c) const;

  std::vector<std::string> spelled;
  Accuracy accuracy;
  std::vector<AxisRule> axis_rules;
  std::vector<InPlace> in_place;
  bool strided = false;
  bool broadcast = false;
  bool unaligned = false;
  bool any_axis = false;
  bool any_stream = false;
  bool deterministic = false;
  bool finite_inputs = false;
  bool zeroed_outputs = false;
  bool has_predicate = false;
  bool has_depth = false;

 private:
  void add(const Declaration& declaration, const Operator& op);
};

}  // namespace opsweep
