#include "reports/gate_drift.hpp"

#include <fmt/core.h>

#include <cstdlib>

namespace opsweep {
namespace {

using Kind = Declaration::Kind;

// Any other declaration, a later release's too, is taken to ask less of the kernel.
bool strengthens(const Declaration& declaration) {
  return declaration.effect() == Declaration::Effect::widens ||
         declaration.kind == Kind::exact_quotient || declaration.kind == Kind::depth ||
         declaration == Declaration{Kind::ulps, {0}};
}

bool tightens(const Declaration& before, const Declaration& now) {
  return now.kind == before.kind && (now.kind == Kind::ulps || now.kind == Kind::tolerance) &&
         std::ranges::equal(now.numbers, before.numbers, std::less_equal());
}

double share_not_judged(const ErrorSummary& errors) {
  const double all = static_cast<double>(errors.judged) + static_cast<double>(errors.not_judged);
  return all == 0 ? 0 : static_cast<double>(errors.not_judged) / all;
}

double count_past(const ErrorSummary& errors, double edge) {
  double count = 0;
  for (std::size_t i = 0; i < fraction_edges.size(); ++i) {
    if (fraction_edges[i] >= edge) count += static_cast<double>(errors.histogram[i + 1]);
  }
  return count;
}

}  // namespace

std::vector<std::string> weakened_declarations(const std::vector<Declaration>& before,
                                               const std::vector<Declaration>& now) {
  std::vector<std::string> phrases;
  for (const Declaration& one : now) {
    const auto as_strong = [&](const Declaration& old) { return old == one || tightens(old, one); };
    if (!strengthens(one) && std::ranges::none_of(before, as_strong))
      phrases.push_back("now declares " + one.spelled());
  }
  for (const Declaration& old : before) {
    if (strengthens(old) && std::ranges::count(now, old) == 0)
      phrases.push_back("no longer declares " + old.spelled());
  }
  return phrases;
}

std::optional<std::string> less_judged(const KernelResult& before, const KernelResult& now) {
  const double was = share_not_judged(before.errors);
  const double is = share_not_judged(now.errors);
  // One large case can hold a quarter of a sweep's results.
  if (is < was + 0.35) return std::nullopt;
  return fmt::format("left {:.0f}% of its results unjudged, against {:.0f}%", 100 * is, 100 * was);
}

std::optional<std::string> crept_error(const KernelResult& before, const KernelResult& now) {
  const ErrorSummary& was = before.errors;
  const ErrorSummary& is = now.errors;
  const double rise = is.max_bound_fraction - was.max_bound_fraction;
  if (was.judged == 0 || is.max_bound_fraction < 0.25 || !(rise >= 0.15)) return std::nullopt;
  std::string worst = fmt::format("uses up to {:.0f}% of its error bound, against {:.0f}%",
                                  100 * is.max_bound_fraction, 100 * was.max_bound_fraction);
  // The largest error is one result, which another seed or a longer sweep moves by chance. So the
  // share of results far into the bound must have grown as well.
  const double length = static_cast<double>(is.judged) / static_cast<double>(was.judged);
  for (const double edge : {0.75, 0.5, 0.25, 0.1}) {
    const double many = count_past(is, edge);
    const double few = count_past(was, edge);
    if (many < 10 || many < 10 * (few + 1) * length) continue;
    // One unlucky case puts a hundred results just past the lowest edge.
    if (edge < 0.25 && many < 0.01 * static_cast<double>(is.judged)) continue;
    return fmt::format("{}; {:.3g}% of its results use over {:.0f}%, against {:.3g}%", worst,
                       100 * many / static_cast<double>(is.judged), 100 * edge,
                       100 * few / static_cast<double>(was.judged));
  }
  // Even one result is news where it leaps most of the way.
  if (is.max_bound_fraction >= 0.75 && rise >= 0.4 && length <= 4) return worst;
  return std::nullopt;
}

}  // namespace opsweep
