#include "harness/generate/guided_samples.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/generate/budget.hpp"

namespace opsweep::guided {
namespace {

constexpr std::size_t most_context = 4;
constexpr std::int64_t least_span = 64;  // on each side of a root, for a predicate to choose from
constexpr std::int64_t most_span = 20'000;  // and for several remainders to coincide in

// An earlier comparison, and the outcome that it had on the way to the one to be changed.
struct Condition {
  std::optional<Model> model;  // nothing if it does not follow the variable
  Outcome outcome;
  bool is_needed;  // it is an equality, and the other has never been reached without it
};

// Every value worth trying. Outcomes change only at a root, or else repeat within the span.
std::vector<double> candidates(const Variable& variable, const Model& target,
                               const std::vector<Condition>& conditions) {
  if (!variable.listed.empty()) return {variable.listed.begin(), variable.listed.end()};
  std::vector<double> centres = target.roots();
  if (!variable.integer) {
    if (centres.empty()) return {};
    const double step = centres[0] == 0 ? 0.25 : std::abs(centres[0]) / 4;
    return {centres[0], centres[0] - step, centres[0] + step};
  }
  std::int64_t span = std::min(std::lcm(variable.multiple, target.period()), most_span);
  for (const Condition& condition : conditions) {
    if (!condition.model) continue;
    span = std::min(std::lcm(span, condition.model->period()), most_span);
    std::ranges::copy(condition.model->roots(), std::back_inserter(centres));
  }
  centres.push_back(std::max(variable.least, 0.0));
  std::ranges::sort(centres);
  const auto reach = static_cast<double>(std::max(span + 1, least_span));
  const auto step = static_cast<double>(variable.multiple);
  std::vector<double> all;
  double x = std::max<double>(variable.least, -max_case_elements);
  for (const double centre : centres) {
    const double last = std::min<double>({centre + reach, variable.most, max_case_elements});
    x = std::ceil(std::max(x, centre - reach) / step) * step;
    while (x <= last) all.push_back(std::exchange(x, x + step));
  }
  return all;
}

}  // namespace

bool Samples::has(const Point& point) const {
  return std::ranges::count(samples_, point, &Sample::point) != 0;
}

void Samples::add(Sample sample) {
  const std::vector<Comparison>& trace = samples_.emplace_back(std::move(sample)).trace;
  for (std::size_t position = 0; position < trace.size(); ++position) {
    Site& site = sites_[trace[position].site];
    site.visits.push_back({samples_.size() - 1, position});
    const Comparison& first = (*this)[site.visits[0]];
    site.changes |= first.left != trace[position].left || first.right != trace[position].right;
    if (site.visits.size() == 1) {
      site.equal_variables.resize(space_.variables().size());
      std::iota(site.equal_variables.begin(), site.equal_variables.end(), 0);
    }
    std::erase_if(site.equal_variables, [&](std::size_t variable) {
      return !Model::guess(observe(site.visits.back(), variable));
    });
  }
}

Observation Samples::observe(Visit visit, std::size_t variable) const {
  return {samples_[visit.sample].point[variable], (*this)[visit]};
}

bool Samples::follows_a_variable(Visit visit) const {
  const Site& site = sites_.at((*this)[visit].site);
  return site.changes || !site.equal_variables.empty();
}

std::vector<Visit> Samples::context(Visit visit) const {
  std::vector<Visit> earlier;
  while (visit.position-- > 0 && earlier.size() < most_context) {
    if (follows_a_variable(visit)) earlier.push_back(visit);
  }
  return earlier;
}

std::optional<Model> Samples::model_of(Visit visit, std::size_t variable) const {
  // A line is the samples that differ in this variable alone.
  const auto line_of = [&](Visit each) {
    Point point = samples_[each.sample].point;
    point[variable] = 0;
    return point;
  };
  std::map<Point, std::vector<Observation>> lines;
  for (const Visit each : visits((*this)[visit].site))
    lines[line_of(each)].push_back(observe(each, variable));
  const std::vector<Observation>* best = &lines.at(line_of(visit));
  for (const auto& [line, observations] : lines) {
    // Three points tell a remainder from a line.
    if (best->size() < 3 && observations.size() > best->size()) best = &observations;
  }
  const Observation own = observe(visit, variable);
  if (best->size() == 1) return Model::guess(own);
  const std::optional<Model> model = Model::fit(*best);
  return !model || best == &lines.at(line_of(visit)) ? model : model->through(own);
}

// The other variable, if this comparison found the two equal. They must then move together.
std::optional<std::size_t> Samples::tied_by(Visit visit, std::size_t variable) const {
  const Point& point = samples_[visit.sample].point;
  const Comparison& seen = (*this)[visit];
  if (seen.left != seen.right || static_cast<double>(seen.left) != point[variable]) return {};
  for (std::size_t other = 0; other < point.size(); ++other) {
    if (other != variable && point[other] == point[variable] && model_of(visit, other) &&
        model_of(visit, variable)) {
      return other;
    }
  }
  return std::nullopt;
}

// Whether the first comparison has had this outcome in every sample that came to the second.
bool Samples::leads_to(Visit earlier, Visit later) const {
  const Comparison& first = (*this)[earlier];
  return std::ranges::all_of(visits((*this)[later].site), [&](Visit reached) {
    return std::ranges::any_of(visits(first.site), [&](Visit each) {
      return each.sample == reached.sample && outcome_of((*this)[each]) == outcome_of(first);
    });
  });
}

std::int64_t Samples::period(Visit visit, std::size_t variable) const {
  const auto model = follows_a_variable(visit) ? model_of(visit, variable) : std::nullopt;
  return model ? model->period() : 1;
}

bool Samples::is_estimated(Visit visit, std::size_t variable) const {
  const auto model = model_of(visit, variable);
  return model && !model->is_exact();
}

std::int64_t Samples::stride(std::size_t sample, std::size_t variable) const {
  std::int64_t all = 1;
  for (Visit visit{sample, 0}; visit.position < samples_[sample].trace.size(); ++visit.position) {
    if (outcome_of((*this)[visit]) == Outcome::equal)
      all = std::min(std::lcm(all, period(visit, variable)), most_span);
  }
  return all;
}

std::vector<double> Samples::values_of_a_bit_test(Visit visit, std::size_t variable) const {
  const Point& point = samples_[visit.sample].point;
  const std::vector<Comparison>& trace = samples_[visit.sample].trace;
  const Comparison& limit = trace[visit.position];
  if (limit.is_float || limit.is_equality || limit.left < 2 || limit.left > 64 ||
      visit.position + 1 == trace.size()) {
    return {};
  }
  const Comparison& bit = trace[visit.position + 1];
  const std::int64_t masked = bit.left | bit.right;
  const std::int64_t top = std::int64_t{1} << std::min<std::int64_t>(limit.left, 62);
  const auto model = model_of(visit, variable);
  if ((bit.left != 0 && bit.right != 0) || (masked != 0 && masked != top && limit.left < 31) ||
      visits(bit.site).size() == visits(limit.site).size() || !model || !model->is_exact() ||
      model->roots().size() != 2) {
    return {};
  }
  const double first = model->roots()[1];
  const double step = (point[variable] - first) / static_cast<double>(limit.left);
  std::vector<double> values(limit.left);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::round(first + static_cast<double>(i) * step);
  return values;
}

Point Samples::trimmed(std::size_t sample) const {
  Point point = samples_[sample].point;
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (!space_.variables()[i].is_size()) continue;
    double threshold = 0;
    for (const Comparison& seen : samples_[sample].trace) {
      const auto lesser = seen.left < seen.right ? &Comparison::left : &Comparison::right;
      const auto is_same = [&](Visit each) { return (*this)[each].*lesser == seen.*lesser; };
      if (!seen.is_float && seen.left != seen.right &&
          static_cast<double>(std::max(seen.left, seen.right)) == point[i] &&
          std::ranges::all_of(visits(seen.site), is_same)) {
        threshold = std::max(threshold, static_cast<double>(seen.*lesser));
      }
    }
    if (threshold < samples_[0].point[i]) continue;
    const auto step = static_cast<double>(stride(sample, i));
    const double least = point[i] - std::floor((point[i] - threshold - 1) / step) * step;
    point = space_.moved_near(point, i, least).value_or(point);
  }
  return point;
}

// Best first.
std::vector<double> Samples::solutions(Visit visit, Outcome outcome, std::size_t kept,
                                       std::size_t variable) const {
  std::optional<Model> target = model_of(visit, variable);
  // Deep in a switch a site may show for one value alone, and tests what the one before it did.
  const bool may_borrow = visit.sample != 0 && visits((*this)[visit].site).size() == 1;
  if (!target && !may_borrow) return {};
  std::vector<Condition> conditions;
  for (const Visit earlier : context(visit)) {
    const Outcome had = outcome_of((*this)[earlier]);
    if (tied_by(earlier, variable)) {
      conditions.push_back({std::nullopt, had, true});
      continue;
    }
    // For an equality it is worth a try without, since several cases of a switch may lead there.
    const bool is_needed =
        had == Outcome::equal && outcome != Outcome::equal && leads_to(earlier, visit);
    conditions.push_back({model_of(earlier, variable), had, is_needed});
  }
  if (!target && !conditions.empty() && conditions[0].model)
    target = conditions[0].model->lent_to(observe(visit, variable));
  if (!target) return {};

  const std::vector<double> roots = target->roots();
  std::vector<std::tuple<unsigned, double, double>> ranked;
  for (const double x : candidates(space_.variables()[variable], *target, conditions)) {
    if (!has_outcome(target->at(x), outcome)) continue;
    unsigned broken = 0;  // the nearest condition has the highest bit
    bool breaks_equality = false;
    for (const auto& [model, had, is_needed] : conditions) {
      const bool breaks = model && outcome_of(model->at(x)) != had;
      broken = 2 * broken + (breaks ? 1 : 0);
      breaks_equality |= breaks && is_needed && model->is_exact();
    }
    if (breaks_equality || broken >> (conditions.size() - std::min(kept, conditions.size())) != 0)
      continue;
    ranked.emplace_back(broken, std::abs(roots.empty() ? x : x - roots[0]), x);
  }
  const std::size_t count = std::min<std::size_t>(ranked.size(), least_span);
  std::ranges::partial_sort(ranked, ranked.begin() + static_cast<std::ptrdiff_t>(count));
  std::vector<double> best(count);
  for (std::size_t i = 0; i < count; ++i) best[i] = std::get<2>(ranked[i]);
  return best;
}

std::optional<Point> Samples::solve(Visit visit, Outcome outcome, std::size_t kept) const {
  std::optional<Point> cheapest;
  double least_work = 0;
  for (std::size_t variable = 0; variable < space_.variables().size(); ++variable) {
    const std::vector<double> values = solutions(visit, outcome, kept, variable);
    if (values.empty()) continue;
    const Point& from = samples_[visit.sample].point;
    std::optional<PlacedCase> placed;
    Point point = from;
    std::vector<std::size_t> moving{variable};
    for (const Visit earlier : context(visit))
      moving.push_back(tied_by(earlier, variable).value_or(variable));
    for (std::size_t i = 0; i < values.size() && !placed; ++i) {
      for (const std::size_t each : moving) point[each] = values[i];
      // If the best has been tried, the model is wrong about its neighbours too.
      if (has(point)) break;
      placed = space_.place(point);
    }
    if (!placed && !has(point)) {
      point = space_.forced(from, variable, values[0]).value_or(from);
      if (!has(point)) placed = space_.place(point);
    }
    if (!placed || (cheapest && work_of(placed->spec) >= least_work)) continue;
    cheapest = point;
    least_work = work_of(placed->spec);
  }
  return cheapest;
}

}  // namespace opsweep::guided
