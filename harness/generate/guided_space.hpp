// The cases that differ from one planned case in their sizes and attributes alone.
#pragma once

#include <set>

#include "harness/generate/planner.hpp"

namespace opsweep::guided {

// A value for each of a space's variables.
using Point = std::vector<double>;

constexpr std::int64_t common_size = 8;  // planned cases have every size up to this, and often

struct Variable {
  std::vector<int> axes;  // of the iteration space, which all have its value; or else
  std::string attribute = {};
  bool integer = true;
  double least = 1;
  double most = max_case_elements;
  std::int64_t multiple = 1;
  std::set<double> listed = {};  // if there are any, the only values that it may have

  bool is_size() const { return attribute.empty(); }
};

struct PlacedCase {
  CaseName name;
  CaseSpec spec;
};

// What every guided case must keep to.
struct Limits {
  Declarations declarations;
  Overrides pinned;  // by --shape and --attr
  FamilyFilter families;
};

class Space {
 public:
  using Change = std::function<void(CaseName&)>;

  // Borrows the last two.
  Space(PlacedCase planned, const Limits& limits, const Planner::Predicate& accepts);

  const std::vector<Variable>& variables() const { return variables_; }
  const Operator& op() const { return *template_.name.op; }
  const Declarations& declarations() const { return limits_.declarations; }

  // Those that seeds give an attribute.
  std::set<double> usual_values(std::size_t variable) const;

  // Whether a point means the same shapes in both.
  bool has_axes_of(const Space& other) const;

  // Nothing if the operator or the kernel rules it out. With no `family` it is only a trial, whose
  // name has every pin. `change` is made to that name.
  std::optional<PlacedCase> place(const Point& point, const std::string& family = {},
                                  const Change& change = {}) const;

  // Infinite if it cannot be placed.
  double work_at(const Point& point) const;

  // The point with one variable at `value`, or at the next that the kernel takes.
  std::optional<Point> moved_near(Point point, std::size_t variable, double value) const;

  // The point with one variable at exactly `value`, and others changed if that needs it, as a
  // larger window needs a larger image.
  std::optional<Point> forced(Point point, std::size_t variable, double value) const;

  // Points to start from: one with a few elements along each axis, and one with the fewest.
  Point small() const;
  Point smallest() const;

 private:
  void add_axes();
  void add_attributes();
  void join_axes_that_must_be_equal();
  Point point_of(const CaseSpec& spec) const;
  Point lowered(Point point, const Shape& sizes) const;

  PlacedCase template_;
  const Limits& limits_;
  const Planner::Predicate& accepts_;
  std::vector<Variable> variables_;
};

}  // namespace opsweep::guided
