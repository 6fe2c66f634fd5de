// Chooses the names of a kernel's cases. It selects among names and never changes what one means,
// so unlike the families it is free to improve.
#pragma once

#include <functional>

#include "core/case_name.hpp"
#include "core/declarations.hpp"

namespace opsweep {

enum class Tier {
  ordinary,
  exhaustive,  // every bit pattern of a unary operator's input, a slice of them in each case
  large,       // tensors past 2^31 elements, and then past 2^32
};

// Whether the operator has cases of that tier in this dtype.
bool has_tier(const Operator& op, DTypes dtype, Tier tier);

// The bit patterns that the family `every` has for this dtype, and those that one case covers.
std::int64_t pattern_count(DTypes dtype);
std::int64_t patterns_in(const CaseName& name);

// The families that a sweep draws from: those that match a glob, or all if there is no glob.
struct FamilyFilter {
  std::vector<std::string> globs;

  bool admits(const std::string& family) const;
  bool admits_any(const Operator& op, DTypes dtype) const;
};

class Planner {
 public:
  using Predicate = std::function<bool(const CaseSpec&)>;

  // `pinned` is from --shape and --attr. Throws BadInput if it breaks a rule, or if no case
  // can meet the declarations. The filter must admit one of the families.
  Planner(std::uint64_t sweep_seed, const Operator& op, DTypes dtype, Declarations declarations,
          const Overrides& pinned, Tier tier = Tier::ordinary, FamilyFilter families = {});

  // Cases that differ from these, in turn, by their seed and schedule alone.
  Planner(std::uint64_t sweep_seed, std::vector<CaseName> models, Declarations declarations);

  // For what never runs on the simulator. The cases are otherwise the same.
  void omit_schedules() { schedules_ = false; }

  // The other tiers have a count of their own.
  std::int64_t case_count(std::int64_t asked_for) const;

  // Case number `index`, whatever the cases before it were. Throws NoVerdict where the declarations
  // and the kernel's own predicate turn down every candidate. `kept` gets the case's spec.
  CaseName plan(std::int64_t index, const Predicate& accepts,
                std::optional<CaseSpec>* kept = nullptr) const;

 private:
  std::optional<CaseName> search(std::int64_t index, const Predicate& accepts,
                                 std::optional<CaseSpec>* kept, Message& objection) const;
  bool can_meet(const std::vector<Declaration>& declared) const;
  void require_a_case() const;
  void fill_rota();
  CaseName unplanned() const;
  CaseName candidate(std::int64_t index, int attempt) const;
  CaseName ordinary(std::int64_t index, int attempt, Random& random) const;
  CaseName like_model(std::int64_t index, Random& random) const;
  CaseName exhaustive(std::int64_t slice, int attempt, Random& random) const;
  CaseName large(std::int64_t index, int attempt, Random& random) const;
  void widen(CaseName& name, Random& random) const;

  CaseName base_;  // with what the user pinned
  FamilyFilter families_;
  Declarations declarations_;
  Key key_;
  Tier tier_ = Tier::ordinary;
  bool schedules_ = true;
  std::vector<std::string> rota_;  // the families, each as often as its weight
  std::vector<CaseName> models_;
};

}  // namespace opsweep
