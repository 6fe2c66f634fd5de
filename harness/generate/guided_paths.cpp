#include "harness/generate/guided_paths.hpp"

#include <algorithm>

#include "harness/generate/budget.hpp"
#include "harness/generate/guided_variants.hpp"

namespace opsweep::guided {
namespace {

// Only looked up and counted, so no order depends on a site's number.
using Outcomes = std::set<std::pair<std::uint64_t, Outcome>>;

Outcomes outcomes_of(const std::vector<Comparison>& trace) {
  Outcomes all;
  for (const Comparison& seen : trace) all.emplace(seen.site, outcome_of(seen));
  return all;
}

struct FoundPath {
  const Space* space;
  Point point;  // the cheapest that is known to take it
  double work;
  Outcomes outcomes;
  bool has_new_lines;
};

// Planned cases have had these sizes with many families and layouts already.
bool is_common(const Samples& samples, const Point& point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const bool is_small = samples.space().variables()[i].is_size() && point[i] <= common_size;
    if (!is_small && point[i] != samples[0].point[i]) return false;
  }
  return true;
}

// Samples whose comparisons all went the same way took one path.
std::vector<FoundPath> paths_of(const Samples& samples) {
  std::vector<FoundPath> paths;
  for (std::size_t number = 1; number < samples.size(); ++number) {
    const Sample& sample = samples[number];
    FoundPath path{&samples.space(), sample.point, samples.space().work_at(sample.point),
                   outcomes_of(sample.trace), sample.reached_new_lines};
    const auto known = std::ranges::find(paths, path.outcomes, &FoundPath::outcomes);
    if (known == paths.end()) {
      paths.push_back(std::move(path));
      continue;
    }
    path.has_new_lines = known->has_new_lines = known->has_new_lines || path.has_new_lines;
    if (path.work < known->work) *known = std::move(path);
  }
  return paths;
}

// A path is left with the outcomes that set it apart from the common cases and the paths before it.
// The end of a chain of conditions has the most, and stands for the steps that led to it.
std::vector<FoundPath> distinct_paths(const std::deque<Samples>& spaces) {
  std::vector<FoundPath> left;
  Outcomes covered;
  for (const Samples& samples : spaces) {
    if (samples.size() == 0) continue;
    covered.merge(outcomes_of(samples[0].trace));
    for (FoundPath& path : paths_of(samples)) {
      if (is_common(samples, path.point)) {
        covered.merge(path.outcomes);
      } else {
        left.push_back(std::move(path));
      }
    }
  }
  std::vector<FoundPath> chosen;
  while (true) {
    for (FoundPath& path : left)
      std::erase_if(path.outcomes, [&](const auto& outcome) { return covered.contains(outcome); });
    std::erase_if(
        left, [](const FoundPath& path) { return path.outcomes.empty() && !path.has_new_lines; });
    if (left.empty()) return chosen;
    const auto best = std::ranges::max_element(left, {}, [](const FoundPath& path) {
      return std::tuple(path.has_new_lines, path.outcomes.size(), -path.work);
    });
    covered = best->outcomes;
    chosen.push_back(std::move(*best));
    left.erase(best);
  }
}

class Visitor {
 public:
  Visitor(Allowance allowance, const RunCase& run) : left_(allowance), run_(run) {}

  // No path gets more than half of the work that is left.
  void begin_path() { reserved_ = left_.work / 2; }

  bool affords(double work) const { return left_.cases > 0 && work <= left_.work - reserved_; }

  std::optional<Feedback> run(std::optional<PlacedCase> placed) {
    if (!placed || !affords(work_of(placed->spec))) return std::nullopt;
    left_.work -= work_of(placed->spec);
    std::optional<Feedback> feedback = run_(std::move(*placed));
    left_.cases = feedback ? left_.cases - 1 : 0;
    return feedback;
  }

  // Families vary by row, and an index into a batch of one is always right. So each short axis
  // grows, if the case then keeps to the path: to 2, and where that is cheap to a few.
  void widen(FoundPath& path, const std::string& family) {
    const Space& space = *path.space;
    for (const auto& [size, most_work] : {std::pair(2.0, HUGE_VAL), {5.0, budget::small_case}}) {
      for (std::size_t i = 0; i < path.point.size(); ++i) {
        if (!space.variables()[i].is_size() || path.point[i] >= size) continue;
        const auto wider = space.moved_near(path.point, i, size);
        if (!wider || (*wider)[i] <= path.point[i] || space.work_at(*wider) > most_work) continue;
        const auto feedback = run(space.place(*wider, family));
        if (feedback && std::ranges::includes(outcomes_of(feedback->comparisons), path.outcomes))
          path.point = *wider;
      }
    }
    path.work = space.work_at(path.point);
  }

  void run_all(const FoundPath& path, const std::vector<Variant>& variants) {
    for (const Variant& variant : variants) {
      if (!affords(path.work)) return;
      run(path.space->place(variant.point, variant.family, variant.change));
    }
  }

 private:
  Allowance left_;
  const RunCase& run_;
  double reserved_ = 0;
};

}  // namespace

void revisit_paths(const std::deque<Samples>& spaces, const std::vector<std::string>& families,
                   Allowance allowance, const RunCase& run) {
  std::vector<FoundPath> paths = distinct_paths(spaces);
  Visitor visitor(allowance, run);
  for (FoundPath& path : paths) {
    visitor.begin_path();
    if (!visitor.affords(path.work)) continue;
    visitor.widen(path, plain_family(families));
    visitor.run_all(path, variants_of(*path.space, path.point, families));
  }
  // Much of a family is drawn once for each case, such as how large its values are.
  for (const FoundPath& path : paths) {
    visitor.begin_path();
    if (path.has_new_lines) visitor.run_all(path, redrawn(path.point, families));
  }
}

}  // namespace opsweep::guided
