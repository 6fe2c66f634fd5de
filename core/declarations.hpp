// What a kernel declared: which cases it takes, and how close it must come.
#pragma once

#include <string>
#include <vector>

#include "core/accuracy.hpp"
#include "core/case.hpp"
#include "core/message.hpp"

namespace opsweep {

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
  Declarations(std::vector<Declaration> declared, const Operator& op);

  // Why the kernel does not take a case; empty if it does. A predicate is the user's code, so the
  // executor asks that.
  Message objection(const CaseSpec& spec) const;
  Message objection(const Case& c) const;

  std::vector<Declaration> list;
  Accuracy accuracy;
  std::vector<AxisRule> axis_rules;
  std::vector<InPlace> in_place;
  bool strided = false;
  bool broadcast = false;
  bool unaligned = false;
  bool any_axis = false;
  bool any_stream = false;
  bool graph_safe = false;
  bool deterministic = false;
  bool finite_inputs = false;
  bool zeroed_outputs = false;
  bool has_predicate = false;
  bool has_depth = false;

 private:
  void add(const Declaration& declaration, const Operator& op);
};

// The objection of a kernel's predicate.
inline Message predicate_refuses() {
  return Message("its ") + Declaration::Kind::accepts + " predicate refuses";
}

}  // namespace opsweep
