#include "harness/generate/guided.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "core/containers.hpp"
#include "core/text.hpp"
#include "harness/generate/budget.hpp"
#include "harness/generate/guided_paths.hpp"
#include "harness/generate/guided_samples.hpp"
#include "harness/generate/guided_templates.hpp"

namespace opsweep::guided {
namespace {

constexpr std::int64_t least_planned = 50;
constexpr std::int64_t usual_planned = 200;  // which the shares of work below are for
constexpr std::int64_t most_guided = 1000;

// Steps are taken in this order.
enum class Priority {
  equality,       // an equality that has never held
  threshold,      // a side of a comparison that has never been taken
  conjunction,    // an outcome that has been seen, but not together with an equality near it
  costly,         // one of those, where it takes a large case
  huge_side,      // a side that has never been taken, where it is past the allowance for those
  huge_equality,  // likewise
  new_code,       // a closer look at a case that came to something new
  combination,    // a conjunction with no equality in it, or a guess
  boundary,       // the size on each side of a threshold
  far_pair,       // two equalities that are not near each other in the code
};

// A default sweep's work for the priorities before `costly`, for that one, and for the rest.
constexpr std::array<double, 3> allowances{12 * budget::small_case, 16 * budget::small_case,
                                           6 * budget::small_case};
// They grow, up to so many times, for a kernel whose declarations leave it no tiny case.
constexpr double most_growth = 8;

// Work that is spent only where the kernel's comparisons ask for it.
struct Reserves {
  double huge_cases;
  double paths;
};

Reserves reserves_for(const Operator& op, Effort effort) {
  constexpr double unit = budget::model_case;
  if (effort == Effort::built_in) return {0, unit / 8};
  switch (SizeRoles(op).kind) {
    // Enough to take one operand past 65,535 blocks of 256 threads.
    case SizeRoles::Kind::flat: return {2.25 * unit, unit / 2};
    case SizeRoles::Kind::rows: return {unit, unit};
    default: return {4 * unit, 2 * unit};
  }
}

constexpr std::size_t most_noted = 4;  // shapes that were too costly
constexpr std::size_t most_guesses = 48;
constexpr int most_witnesses = 4;  // of one goal
constexpr int most_tries = 4;      // likewise: cases that are run for it

// An outcome of one site, after these outcomes of others.
using Goal = std::vector<std::pair<std::uint64_t, Outcome>>;

// Addresses differ from one worker to the next, and must not steer the search.
bool has_address(const Comparison& seen) {
  const auto is_address = [](std::int64_t value) { return value >> 40 > 0 && value >> 48 == 0; };
  return !seen.is_float && (is_address(seen.left) || is_address(seen.right));
}

double gap(const Comparison& seen) {
  return static_cast<double>(seen.left) - static_cast<double>(seen.right);
}

class Search {
 public:
  Search(const Limits& limits, std::int64_t planned, const Planner::Predicate& accepts,
         const RunCase& run)
      : limits_(limits), accepts_(accepts), run_(run), cases_left_(most_cases(planned)) {
    for (double& work : work_left_) work *= static_cast<double>(cases_left_) / usual_planned;
  }

  void run(const Planner& planner, Effort effort) {
    Templates templates = choose_templates(planner, accepts_);
    families_ = std::move(templates.families);
    for (PlacedCase& planned : templates.cases) {
      Samples& samples = spaces_.emplace_back(Space(std::move(planned), limits_, accepts_));
      if (samples.space().variables().empty()) continue;
      later(spaces_.size() == 1 ? Priority::equality : Priority::threshold,
            [this, &samples] { start(samples); });
    }
    if (steps_.empty()) return;
    allow_for(spaces_.front().space());
    const Reserves reserves = reserves_for(spaces_.front().space().op(), effort);
    const double share = static_cast<double>(cases_left_) / usual_planned;
    const Allowance for_paths{cases_left_, share * reserves.paths};
    huge_work_left_ = share * reserves.huge_cases;
    while (!steps_.empty() && cases_left_ > 0) {
      const auto step = steps_.extract(steps_.begin());
      priority_ = step.key().first;
      step.mapped()();
    }
    if (!was_ended_) revisit_paths(spaces_, families_, for_paths, run_);
  }

  Messages notes() const {
    std::vector<std::string> shapes;
    for (const auto& [goal, words] : too_costly_) {
      if (!met_.contains(goal) && shapes.size() < most_noted &&
          std::ranges::count(shapes, words) == 0)
        shapes.push_back(words);
    }
    if (shapes.empty()) return {};
    return {"it compares a size with one that is too costly for this sweep; to test that, give " +
            join(shapes, ", or ")};
  }

 private:
  // Steps of one priority go by their work where that is given, and else in the order they came.
  void later(Priority priority, std::function<void()> step, double work = 0) {
    steps_.emplace(std::pair(priority, work), std::move(step));
  }

  void allow_for(const Space& space) {
    const double growth =
        std::clamp(8 * space.work_at(space.small()) / cheap_work_, 1.0, most_growth);
    cheap_work_ *= growth;
    for (double& work : work_left_) work *= growth;
  }

  void start(Samples& samples) {
    const Space& space = samples.space();
    const std::set<std::uint64_t> known_before = known_sites_;
    if (!try_point(samples, space.small())) return;
    if (&samples == &spaces_.front()) {
      probe(samples, 0);
      // With the other sizes at 1, a product of sizes can have any value.
      later(Priority::threshold, [this, &samples] {
        if (const auto ones = try_point(samples, samples.space().smallest()))
          add_goals(samples, *ones);
      });
    } else if (known_sites_.size() > known_before.size()) {
      // Most of its new comparisons are of the rank. One more case shows whether any is of a size.
      Point moved = samples[0].point;
      for (std::size_t i = 0; i < moved.size(); ++i) {
        if (space.variables()[i].integer)
          moved = space.moved_near(moved, i, moved[i] + 4).value_or(moved);
      }
      try_point(samples, moved);
      const auto is_new_and_follows = [&](const Comparison& seen) {
        return !known_before.contains(seen.site) &&
               samples.follows_a_variable(samples.visits(seen.site)[0]);
      };
      if (std::ranges::none_of(samples[0].trace, is_new_and_follows)) probed_.emplace(&samples, 0);
    }
    add_goals(samples, 0);
  }

  // Moves each variable by one step, by some hundreds, and as far as is cheap. The last shows a
  // remainder by a large constant for what it is.
  void probe(Samples& samples, std::size_t from) {
    if (!probed_.emplace(&samples, from).second) return;
    const Space& space = samples.space();
    const Point origin = samples[from].point;
    for (std::size_t i = 0; i < origin.size(); ++i) {
      const bool integer = space.variables()[i].integer;
      const auto stride = static_cast<double>(samples.stride(from, i));
      const auto try_first_of = [&](std::initializer_list<double> steps) {
        for (double step : steps) {
          if (integer) step = std::copysign(std::ceil(std::abs(step) / stride) * stride, step);
          const auto point = space.moved_near(origin, i, origin[i] + step);
          if (point && !samples.has(*point) && space.work_at(*point) <= cheap_work_ / 2)
            return try_point(samples, *point);
        }
        return std::optional<std::size_t>();
      };
      if (!integer) {
        const double scale = origin[i] == 0 ? 1 : origin[i];
        try_first_of({scale / 4, -scale / 4});
        try_first_of({-scale / 2, scale / 2});
        continue;
      }
      auto middle = try_first_of({150, 22, 4, -2});
      // Doubling keeps what no model describes, such as being a power of two.
      if (from != 0 && middle && !sees_new_sites(samples, from, *middle))
        middle = try_first_of({origin[i]});
      // Most variables have no bearing on the comparisons that only one branch makes.
      if (from != 0 && middle && !changes_new_sites(samples, from, *middle)) continue;
      try_first_of({1, -1});
      if (space.variables()[i].is_size()) try_first_of({16'406, 4106, 1026});
    }
  }

  // Of the comparisons that sample `from` was the first to come to.
  static bool sees_new_sites(const Samples& samples, std::size_t from, std::size_t to) {
    return std::ranges::any_of(samples[to].trace, [&](const Comparison& seen) {
      return samples.visits(seen.site)[0].sample == from;
    });
  }

  static bool changes_new_sites(const Samples& samples, std::size_t from, std::size_t to) {
    return std::ranges::any_of(samples[to].trace, [&](const Comparison& seen) {
      const Visit first = samples.visits(seen.site)[0];
      return first.sample == from &&
             (samples[first].left != seen.left || samples[first].right != seen.right);
    });
  }

  bool is_huge() const {
    return priority_ == Priority::huge_side || priority_ == Priority::huge_equality;
  }

  double& work_left() {
    if (is_huge()) return huge_work_left_;
    return work_left_[priority_ < Priority::costly ? 0 : priority_ == Priority::costly ? 1 : 2];
  }

  std::optional<Feedback> run_case(PlacedCase placed) {
    const double work = work_of(placed.spec);
    if (cases_left_ == 0 || work > work_left()) return std::nullopt;
    work_left() -= work;
    std::optional<Feedback> feedback = run_(std::move(placed));
    was_ended_ = !feedback;
    cases_left_ = feedback ? cases_left_ - 1 : 0;
    return feedback;
  }

  // For a case that the search learns nothing from.
  void run_if_cheap(const Space& space, const Point& point, const std::string& family) {
    auto placed = space.place(point, family);
    if (placed && work_of(placed->spec) <= cheap_work_) run_case(std::move(*placed));
  }

  // Gives the new sample's number, if the case ran.
  std::optional<std::size_t> try_point(Samples& samples, const Point& point) {
    auto placed = samples.has(point) ? std::nullopt : samples.space().place(point, families_[0]);
    auto feedback = placed ? run_case(std::move(*placed)) : std::nullopt;
    if (!feedback) return std::nullopt;
    std::erase_if(feedback->comparisons, has_address);
    const std::size_t number = samples.size();
    samples.add({point, std::move(feedback->comparisons), feedback->reached_new_lines});

    bool has_new_sites = false;
    for (const Comparison& seen : samples[number].trace) {
      has_new_sites |= known_sites_.insert(seen.site).second;
      for (const Outcome outcome :
           {outcome_of(seen), Outcome::one_less, Outcome::one_more, Outcome::zero}) {
        if (has_outcome(seen, outcome)) met_.insert({{seen.site, outcome}});
      }
    }
    // Later, since the probes that are under way will show which comparisons follow a variable.
    later(Priority::equality, [this, &samples, number, has_new_sites, payer = priority_] {
      priority_ = payer;
      if (has_new_sites) add_goals_more_cheaply(samples, number);
      add_goals(samples, number, true);
    });
    try_constants_later(samples, number);
    if (has_new_sites) {
      later(Priority::new_code, [this, &samples, number] {
        if (!has_open_sites(samples, number)) return;
        probe(samples, number);
        add_goals(samples, number);
      });
    }
    if (feedback->reached_new_lines && number != 0) vary_later(samples, number, point.size());
    return number;
  }

  // A probe may pass a threshold by far, which would make every case behind it costly.
  void add_goals_more_cheaply(Samples& samples, std::size_t number) {
    const Space& space = samples.space();
    const Point point = samples.trimmed(number);
    if (space.work_at(point) > 0.75 * space.work_at(samples[number].point)) return;
    if (const auto cheaper = try_point(samples, point)) add_goals(samples, *cheaper);
  }

  // A lookup in a tree compares a size with another constant at one site each time, which fits no
  // model. So whatever a size is compared with, as it stands, is tried in its place.
  void try_constants_later(Samples& samples, std::size_t number) {
    const Point& point = samples[number].point;
    for (const Comparison& seen : samples[number].trace) {
      if (seen.is_float || std::min(seen.left, seen.right) <= common_size) continue;
      // An operand such as n + 1 would lead on from one size to the next without end.
      const Visit first = samples.visits(seen.site)[0];
      if (first.sample == number || gap(samples[first]) == gap(seen)) continue;
      const auto left = static_cast<double>(seen.left);
      const auto right = static_cast<double>(seen.right);
      for (std::size_t i = 0; i < point.size(); ++i) {
        if (point[i] == left || point[i] == right)
          try_later(samples, point, i, point[i] == left ? right : left);
      }
    }
  }

  // A guess, made once for each value of a variable.
  void try_later(Samples& samples, Point point, std::size_t variable, double value) {
    if (tried_.size() >= most_guesses || !tried_.emplace(&samples, variable, value).second) return;
    point[variable] = value;
    later(Priority::combination, [this, &samples, point] { try_point(samples, point); });
  }

  // Whether it was the first to come to a comparison whose operands have not yet been equal.
  bool has_open_sites(const Samples& samples, std::size_t number) const {
    return std::ranges::any_of(samples[number].trace, [&](const Comparison& seen) {
      return samples.visits(seen.site)[0].sample == number &&
             !met_.contains({{seen.site, Outcome::equal}});
    });
  }

  // One case may come to a fault and not show it. So a special size gets other values and
  // layouts too, and more of each size that is still the first case's, apart from `kept`.
  void vary_later(Samples& samples, std::size_t number, std::size_t kept) {
    if (!varied_.emplace(&samples, number).second) return;
    later(std::max(priority_, Priority::new_code), [this, &samples, number, kept] {
      const Space& space = samples.space();
      Point point = samples[number].point;
      if (families_.size() > 1) run_if_cheap(space, point, families_[1]);
      if (families_.size() > 2)
        run_if_cheap(space, point, families_[2 + family_turn_++ % (families_.size() - 2)]);
      std::vector<const Space*> alike;
      for (const Samples& other : spaces_) {
        if (&other != &samples && other.space().has_axes_of(space)) alike.push_back(&other.space());
      }
      if (!alike.empty()) run_if_cheap(*alike[family_turn_ % alike.size()], point, families_[0]);
      for (std::size_t i = point.size(); i-- > 0;) {
        if (i == kept || point[i] != samples[0].point[i] || !space.variables()[i].is_size())
          continue;
        for (const double size : {300, 67, 9}) {
          const auto larger = size > point[i] ? space.moved_near(point, i, size) : std::nullopt;
          if (!larger || space.work_at(*larger) > cheap_work_ / 4) continue;
          point = *larger;
          break;
        }
      }
      if (point != samples[number].point) run_if_cheap(space, point, families_[0]);
    });
  }

  // Whether it went otherwise than when the site was first seen.
  static bool is_flipped(const Samples& samples, Visit visit) {
    const Comparison& seen = samples[visit];
    return outcome_of(seen) != outcome_of(samples[samples.visits(seen.site)[0]]);
  }

  // `in_passing` leaves a site's plain outcomes to the sample that first came to it.
  void add_goals(Samples& samples, std::size_t number, bool in_passing = false) {
    std::vector<Visit> following;
    for (Visit visit{number, 0}; visit.position < samples[number].trace.size(); ++visit.position) {
      const std::vector<Visit>& visits = samples.visits(samples[visit].site);
      const bool follows = samples.follows_a_variable(visit);
      if (follows || visits.size() == 1) {
        if (!in_passing || visits[0].sample == number) add_outcomes(samples, visit, {}, 0);
      }
      if (!follows) continue;
      // The two comparisons before it may be part of the same condition.
      Goal after;
      std::size_t kept = 0;
      for (std::size_t back = 1; back <= std::min<std::size_t>(following.size(), 2); ++back) {
        const Visit earlier = following[following.size() - back];
        if (!is_flipped(samples, earlier)) continue;
        after.emplace_back(samples[earlier].site, outcome_of(samples[earlier]));
        kept = back;
      }
      if (kept != 0) add_outcomes(samples, visit, after, kept);
      following.push_back(visit);
    }
  }

  void add_outcomes(Samples& samples, Visit visit, const Goal& after, std::size_t kept) {
    const Comparison& seen = samples[visit];
    const auto add = [&](Outcome outcome, Priority priority) {
      Goal goal = after;
      goal.emplace_back(seen.site, outcome);
      if (has_outcome(seen, outcome)) met_.insert(goal);
      if (met_.contains(goal) || witnesses_[goal]++ >= most_witnesses) return;
      pursue_later(priority, {&samples, visit, goal, kept});
    };
    const bool after_equality =
        std::ranges::count(after, Outcome::equal, &Goal::value_type::second) != 0;
    const Priority of_a_side = after.empty()    ? Priority::threshold
                               : after_equality ? Priority::conjunction
                                                : Priority::combination;
    add(Outcome::equal, after.empty() ? Priority::equality : Priority::conjunction);
    add(Outcome::less, of_a_side);
    if (seen.is_equality) return;
    add(Outcome::greater, of_a_side);
    if (seen.is_float || !after.empty()) return;
    add(Outcome::one_less, Priority::boundary);
    add(Outcome::one_more, Priority::boundary);
    add(Outcome::zero, Priority::boundary);
  }

  struct Pursuit {
    Samples* samples;
    Visit visit;  // the witness: where the comparison went otherwise
    Goal goal;
    std::size_t kept;  // see Samples::solve
  };

  void pursue_later(Priority priority, Pursuit pursuit, double work = 0) {
    later(
        priority, [this, pursuit = std::move(pursuit)] { pursue(pursuit); }, work);
  }

  static std::size_t moved_variable(const Pursuit& pursuit, const Point& point) {
    const Point& before = (*pursuit.samples)[pursuit.visit.sample].point;
    return std::ranges::mismatch(point, before).in1 - point.begin();
  }

  // A huge case gets no second try, so it goes a little further than an estimate says.
  static Point past_estimate(const Pursuit& pursuit, const Point& point) {
    const Samples& samples = *pursuit.samples;
    const Point& before = samples[pursuit.visit.sample].point;
    const std::size_t variable = moved_variable(pursuit, point);
    if (!samples.space().variables()[variable].is_size() ||
        !samples.is_estimated(pursuit.visit, variable)) {
      return point;
    }
    const auto stride = static_cast<double>(samples.stride(pursuit.visit.sample, variable));
    const double further = std::ceil((point[variable] - before[variable]) / 64 / stride) * stride;
    return samples.space().moved_near(point, variable, point[variable] + further).value_or(point);
  }

  // Steps go by their work, so the first for a goal is its cheapest.
  void note_too_costly(const Pursuit& pursuit, const Point& point) {
    const Goal& goal = pursuit.goal;
    // An estimate would miss an equality.
    if (goal.back().second == Outcome::equal &&
        pursuit.samples->is_estimated(pursuit.visit, moved_variable(pursuit, point))) {
      return;
    }
    const auto placed = pursuit.samples->space().place(point, families_[0]);
    if (!placed || std::ranges::count(too_costly_, goal, &TooCostly::goal) != 0) return;
    const Shapes& inputs = placed->spec.inputs;
    const auto pins = placed->name.overrides.shapes.rbegin()->first + 1;
    const Shapes given(inputs.begin(), inputs.begin() + pins);
    too_costly_.push_back({goal, "--shape " + join(map_to_vector(given, shape_word), " --shape ")});
  }

  void pursue(Pursuit pursuit) {
    if (met_.contains(pursuit.goal) || tries_[pursuit.goal] >= most_tries + (is_huge() ? 2 : 0))
      return;
    Samples& samples = *pursuit.samples;
    const auto [site, outcome] = pursuit.goal.back();
    std::optional<Point> point = samples.solve(pursuit.visit, outcome, pursuit.kept);
    if (!point) return;
    if (priority_ == Priority::huge_side) point = past_estimate(pursuit, *point);
    const Priority priority = priority_;
    const double work = samples.space().work_at(*point);
    if (priority < Priority::costly && work > cheap_work_)
      return pursue_later(Priority::costly, std::move(pursuit), work);
    if (work > work_left() && pursuit.goal.size() == 1) {
      if (is_huge()) return note_too_costly(pursuit, *point);
      const Priority huge =
          outcome == Outcome::equal ? Priority::huge_equality : Priority::huge_side;
      if (priority <= Priority::costly) return pursue_later(huge, std::move(pursuit), work);
    }
    const auto number = try_point(samples, *point);
    if (!number) return;
    const Visit last = samples.visits(site).back();
    // Where several variables equal an operand, a case may only rule one of them out.
    const bool rules_out = pursuit.goal.size() == 1 && last.sample == *number &&
                           samples.follows_a_variable(last) && !samples.has_changed(site);
    // The secant method may need several, which only small cases can have.
    if (!rules_out)
      tries_[pursuit.goal] += priority == Priority::costly || is_huge() ? most_tries / 2 : 1;
    const std::size_t variable = moved_variable(pursuit, *point);
    if (last.sample != *number) {
      // Something with no model stands in the way. The usual one is a test for a power of two.
      if (outcome != Outcome::less && outcome != Outcome::greater) return;
      for (const int up : {0, 1}) {
        const double size = std::exp2(std::floor(std::log2((*point)[variable])) + up);
        if (samples.space().variables()[variable].is_size())
          try_later(samples, *point, variable, size);
      }
      return;
    }
    if (!has_outcome(samples[last], outcome)) {
      // The model has one more observation now.
      return pursue_later(priority, std::move(pursuit));
    }
    met_.insert(pursuit.goal);
    const bool is_rare =
        !samples.space().variables()[variable].is_size() || (*point)[variable] > common_size;
    if (is_rare && outcome == Outcome::equal && pursuit.goal.size() == 1) {
      vary_later(samples, *number, variable);
    } else if (is_rare && priority != Priority::boundary && families_.size() > 1) {
      later(std::max(priority, Priority::new_code),
            [this, &samples, point] { run_if_cheap(samples.space(), *point, families_[1]); });
    }
    if (outcome == Outcome::equal && pursuit.goal.size() == 1) add_special(samples, last, variable);
  }

  // Follows up a value that made an equality hold.
  void add_special(Samples& samples, Visit visit, std::size_t variable) {
    const Point point = samples[visit.sample].point;
    // A long period may be a multiple of the true one, which the size just below it gives away.
    if (const std::int64_t period = samples.period(visit, variable); period > 128) {
      Point below = point;
      below[variable] = static_cast<double>(period - 1);
      try_point(samples, below);
    }
    for (const double value : samples.values_of_a_bit_test(visit, variable)) {
      Point each = point;
      each[variable] = value;
      later(Priority::conjunction, [this, &samples, each] { try_point(samples, each); });
    }
    for (const auto& [owner, other, value] : specials_) {
      if (owner != &samples || other == variable) continue;
      Point both = point;
      both[other] = value;
      later(Priority::far_pair, [this, &samples, both] { try_point(samples, both); });
    }
    specials_.emplace_back(&samples, variable, point[variable]);
  }

  const Limits& limits_;
  const Planner::Predicate& accepts_;
  const RunCase& run_;
  std::int64_t cases_left_;
  std::array<double, 3> work_left_ = allowances;
  double huge_work_left_ = 0;
  bool was_ended_ = false;                  // by the function that runs cases
  double cheap_work_ = budget::small_case;  // past which a case is costly

  std::vector<std::string> families_;
  std::size_t family_turn_ = 0;
  std::deque<Samples> spaces_;
  std::multimap<std::pair<Priority, double>, std::function<void()>> steps_;
  Priority priority_ = Priority::equality;  // of the step that is being taken

  struct TooCostly {
    Goal goal;
    std::string shapes;  // as --shape takes them
  };
  std::vector<TooCostly> too_costly_;

  // These are only looked up, so no order depends on a site's number.
  std::set<std::uint64_t> known_sites_;
  std::set<Goal> met_;
  std::map<Goal, int> witnesses_, tries_;
  std::set<std::pair<const Samples*, std::size_t>> probed_, varied_;
  std::set<std::tuple<const Samples*, std::size_t, double>> tried_;
  std::vector<std::tuple<const Samples*, std::size_t, double>> specials_;  // variable and value
};

}  // namespace

std::int64_t most_cases(std::int64_t planned) {
  return planned < least_planned ? 0 : std::min(planned, most_guided);
}

Messages search(const Planner& planner, const Limits& limits, std::int64_t planned, Effort effort,
                const Planner::Predicate& accepts, const RunCase& run) {
  Search own(limits, planned, accepts, run);
  own.run(planner, effort);
  return effort == Effort::full ? own.notes() : Messages();
}

}  // namespace opsweep::guided
