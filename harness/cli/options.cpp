#include "harness/cli/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/system/process.hpp"

namespace opsweep {
namespace {

// A finite number that is not negative, and its unit, which may be empty.
std::optional<LeadingNumber> quantity_in(std::string_view text) {
  const auto number = leading_number(text);
  if (!number || !std::isfinite(number->value) || number->value < 0) return std::nullopt;
  return LeadingNumber{number->value, std::string(trim(number->rest))};
}

double parse_bound(const std::optional<std::string>& text, const char* flag) {
  if (!text) return 0;
  if (const auto number = quantity_in(*text); number && number->rest.empty()) return number->value;
  throw BadInput(
      fmt::format("{} must be a finite number that is not negative, not '{}'", flag, *text));
}

}  // namespace

std::int64_t parse_count(const std::optional<std::string>& text, const char* flag,
                         std::int64_t least, std::int64_t most, std::int64_t otherwise) {
  if (!text) return otherwise;
  const auto value = parse_unsigned(trim(*text));
  if (value && *value >= static_cast<std::uint64_t>(least) &&
      *value <= static_cast<std::uint64_t>(most)) {
    return static_cast<std::int64_t>(*value);
  }
  throw BadInput(
      fmt::format("{} must be a whole number from {} to {}, not '{}'", flag, least, most, *text));
}

double parse_seconds(const std::string& text, const char* flag) {
  constexpr std::pair<const char*, double> units[] = {
      {"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  const auto number = quantity_in(text);
  for (const auto& [unit, seconds] : units) {
    if (number && number->value > 0 && lower(number->rest) == unit) return number->value * seconds;
  }
  throw BadInput(
      fmt::format("{} must be a time such as 500ms, 30s, 10m or 8h, not '{}'", flag, text));
}

std::optional<std::uint64_t> given_seed(const Arguments& arguments) {
  if (arguments.seed) return parse_seed(*arguments.seed, "--seed");
  const std::string text = environment_variable("OPSWEEP_SEED");
  if (text.empty()) return std::nullopt;
  return parse_seed(text, "OPSWEEP_SEED");
}

std::uint64_t sweep_seed(const Arguments& arguments) {
  return given_seed(arguments).value_or(std::random_device()());
}

std::optional<Tolerance> parse_tolerance(const Arguments& arguments) {
  if (!arguments.rtol && !arguments.atol) return std::nullopt;
  return Tolerance{parse_bound(arguments.rtol, "--rtol"), parse_bound(arguments.atol, "--atol")};
}

Attributes parse_attributes(const Arguments& arguments) {
  Attributes attributes;
  for (const std::string& word : arguments.attributes) {
    const auto pair = split(word, '=');
    if (pair.size() != 2)
      throw BadInput(fmt::format("--attr takes NAME=VALUE, as in eps=1e-5, not '{}'", word));
    const std::string name = lower(trim(pair[0]));
    if (!attributes.emplace(name, parse_attribute(name, pair[1])).second)
      throw BadInput(fmt::format("--attr {} is given twice", name));
  }
  return attributes;
}

Overrides parse_overrides(const Arguments& arguments, const std::vector<Target>& targets) {
  Overrides overrides{{}, parse_attributes(arguments)};
  for (const std::string& shape : arguments.shapes)
    overrides.shapes.emplace(overrides.shapes.size(), parse_shape(shape));
  std::set<std::string> known;
  for (const Target& target : targets) {
    for (const Operator* op : target.operators) {
      for (const Attribute& attribute : op->attributes) known.insert(attribute.name);
    }
  }
  for (const auto& [name, value] : overrides.attributes) {
    if (!known.contains(name))
      throw BadInput(unknown("attribute", name, {known.begin(), known.end()}));
  }
  return overrides;
}

FamilyFilter parse_families(const Arguments& arguments, const std::vector<Target>& targets) {
  std::set<std::string> known;
  for (const Operator* op : operators_of(targets)) {
    for (const Family& family : op->families) known.insert(family.name);
  }
  for (const std::string& glob : arguments.families) {
    if (std::ranges::none_of(known, [&](const auto& name) { return glob_matches(glob, name); }))
      throw BadInput(unknown("input family", glob, {known.begin(), known.end()}));
  }
  return {arguments.families};
}

KernelFilter parse_filter(const Arguments& arguments) {
  KernelFilter filter{arguments.kernels, {}};
  for (const std::string& list : arguments.dtypes) {
    for (const std::string& word : split(list, ',')) filter.dtypes.insert(parse_dtypes(word));
  }
  return filter;
}

OperatorSet match_operators(const std::vector<std::string>& patterns, const Catalogue& catalogue) {
  if (patterns.empty()) return catalogue.match("*");
  OperatorSet operators;
  for (const std::string& pattern : patterns) operators.merge(catalogue.match(pattern));
  return operators;
}

}  // namespace opsweep
