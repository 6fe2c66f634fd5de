#include "reports/gate_drift.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "core/text.hpp"

namespace opsweep {
namespace {

using Words = std::vector<std::string>;

std::string_view name_in(std::string_view declaration) {
  return declaration.substr(0, declaration.find('('));
}

// Any other declaration, a later release's too, is taken to ask less of the kernel.
bool strengthens(const std::string& declaration) {
  constexpr std::string_view names[] = {".strided",       ".broadcast",      ".unaligned",
                                        ".any_axis",      ".any_stream",     ".in_place",
                                        ".deterministic", ".exact_quotient", ".depth"};
  return std::ranges::count(names, name_in(declaration)) > 0 || declaration == ".ulps(0)";
}

std::vector<double> arguments_of(const std::string& declaration) {
  std::vector<double> numbers;
  for (const std::string& piece : split(declaration.substr(declaration.find('(') + 1), ','))
    numbers.push_back(std::strtod(piece.c_str(), nullptr));
  return numbers;
}

bool tightens(const std::string& before, const std::string& now) {
  const std::string_view name = name_in(now);
  return name == name_in(before) && (name == ".ulps" || name == ".tolerance") &&
         std::ranges::equal(arguments_of(now), arguments_of(before), std::less_equal());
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

Words weakened_declarations(const Words& before, const Words& now) {
  Words phrases;
  for (const std::string& one : now) {
    const auto as_strong = [&](const std::string& old) { return old == one || tightens(old, one); };
    if (!strengthens(one) && std::ranges::none_of(before, as_strong))
      phrases.push_back("now declares " + one);
  }
  for (const std::string& old : before) {
    if (strengthens(old) && std::ranges::count(now, old) == 0)
      phrases.push_back("no longer declares " + old);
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
