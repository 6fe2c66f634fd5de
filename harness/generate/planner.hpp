// Chooses the names of a kernel's cases. It selects among names and never changes what one means,
// so unlike the families it is free to improve.
#pragma once

#include <functional>

#include "core/case_name.hpp"
#include "core/declarations.hpp"
#include "core/random.hpp"

namespace opsweep {

class Planner {
 public:
  using Predicate = std::function<bool(const Outline&)>;

  // `pinned` are the shapes of the first inputs, from --shape. Throws BadInput if they break a
  // rule.
  Planner(std::uint64_t sweep_seed, const Operator& op, DType dtype, Declarations declarations,
          const Shapes& pinned);

  // Cases that differ from these, in turn, by their seed and schedule alone.
  Planner(std::uint64_t sweep_seed, std::vector<CaseName> models, Declarations declarations);

  // Case number `index`, whatever the cases before it were. Throws NoVerdict where the declarations
  // and the kernel's own predicate turn down every candidate.
  CaseName plan(std::int64_t index, const Predicate& accepts) const;

 private:
  CaseName candidate(std::int64_t index, int attempt) const;
  CaseName like_model(std::int64_t index, int attempt) const;
  void obey_axis_rules(CaseName& name, Random& random) const;

  CaseName base_;
  Declarations declarations_;
  Key key_;
  std::vector<std::string> rota_;  // the families, each as often as its weight
  std::vector<CaseName> models_;
};

}  // namespace opsweep
