#include "harness/generate/guided_templates.hpp"

#include <algorithm>

#include "core/containers.hpp"
#include "harness/generate/budget.hpp"

namespace opsweep::guided {
namespace {

constexpr std::int64_t planned_cases_seen = 48;
constexpr std::size_t most_templates = 8;

// What decides which code a case comes to, apart from its sizes.
auto form_of(const PlacedCase& planned) {
  const std::vector<Layout>& layouts = planned.spec.setup.layouts;
  const auto is_offset = [](const Layout& layout) { return layout.offset != 0; };
  return std::pair(
      map_to_vector(planned.spec.inputs, &Shape::size),
      std::array{planned.spec.broadcasts(), std::ranges::any_of(layouts, &Layout::is_strided),
                 std::ranges::any_of(layouts, is_offset)});
}

}  // namespace

Templates choose_templates(const Planner& planner, const Planner::Predicate& accepts) {
  std::vector<PlacedCase> cases;
  std::vector<std::string> families;
  for (std::int64_t index = 0; index < planned_cases_seen; ++index) {
    std::optional<CaseSpec> spec;
    PlacedCase planned{planner.plan(index, accepts, &spec), std::move(spec).value()};
    if (planned.name.family == every_family) continue;
    if (std::ranges::count(families, planned.name.family) == 0)
      families.push_back(planned.name.family);
    const auto known = std::ranges::find(cases, form_of(planned), form_of);
    if (known == cases.end()) {
      cases.push_back(std::move(planned));
    } else if (known->spec.space.work == 0 || work_of(known->spec) > budget::small_case) {
      *known = std::move(planned);
    }
  }
  for (const std::string& family : planner.families()) {
    if (std::ranges::count(families, family) == 0) families.push_back(family);
  }
  // In these every element counts, so a wrong index shows. The first also makes a sum exact.
  std::ranges::stable_sort(families, {}, [](const std::string& family) {
    return family == "whole" ? 0 : family == "dense" ? 1 : 2;
  });
  std::ranges::stable_sort(cases, {}, [](const PlacedCase& planned) {
    const auto [ranks, layouts] = form_of(planned);
    const std::size_t rank = std::ranges::max(ranks);
    const auto special = std::ranges::count(layouts, true);
    return std::pair(special + (special > 0 && rank != 2 ? 1 : 0), rank == 2 ? 0 : rank + 1);
  });
  if (cases.size() > most_templates) cases.erase(cases.begin() + most_templates, cases.end());
  return {std::move(cases), std::move(families)};
}

}  // namespace opsweep::guided
