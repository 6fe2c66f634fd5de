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
  if (is < was + 0.25) return std::nullopt;
  return fmt::format("left {:.0f}% of its results unjudged, against {:.0f}%", 100 * is, 100 * was);
}

std::optional<std::string> crept_error(const KernelResult& before, const KernelResult& now) {
  const double was = before.errors.max_bound_fraction;
  const double is = now.errors.max_bound_fraction;
  if (is < 0.5 || is < 2 * was) return std::nullopt;
  return fmt::format("uses up to {:.0f}% of its error bound, against {:.0f}%", 100 * is, 100 * was);
}

}  // namespace opsweep
