#include "harness/cli/options.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <random>

#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/execute/sanitizer.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

// A finite number that is not negative, and the text after it.
std::optional<std::pair<double, std::string>> leading_number(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (end == text.c_str() || !std::isfinite(value) || value < 0) return std::nullopt;
  return std::pair(value, std::string(trim(end)));
}

double parse_bound(const std::optional<std::string>& text, const char* flag) {
  if (!text) return 0;
  if (const auto number = leading_number(*text); number && number->second.empty())
    return number->first;
  throw BadInput(
      fmt::format("{} must be a finite number that is not negative, not '{}'", flag, *text));
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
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
  const auto number = leading_number(text);
  for (const auto& [unit, seconds] : units) {
    if (number && number->first > 0 && lower(number->second) == unit)
      return number->first * seconds;
  }
  throw BadInput(
      fmt::format("{} must be a time such as 500ms, 30s, 10m or 8h, not '{}'", flag, text));
}

std::optional<std::uint64_t> given_seed(const Arguments& arguments) {
  if (arguments.seed) return parse_seed(*arguments.seed, "--seed");
  const char* text = std::getenv("OPSWEEP_SEED");
  if (text == nullptr || *text == 0) return std::nullopt;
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

Overrides parse_overrides(const Arguments& arguments, const std::set<const Operator*>& operators) {
  Overrides overrides{{}, parse_attributes(arguments)};
  for (const std::string& shape : arguments.shapes)
    overrides.shapes.emplace(overrides.shapes.size(), parse_shape(shape));
  std::set<std::string> known;
  for (const Operator* op : operators) {
    for (const Attribute& attribute : op->attributes) known.insert(attribute.name);
  }
  for (const auto& [name, value] : overrides.attributes) {
    if (!known.contains(name))
      throw BadInput(unknown("attribute", name, {known.begin(), known.end()}));
  }
  return overrides;
}

SweepSettings sweep_settings(const Arguments& arguments) {
  SweepSettings settings;
  settings.program = arguments.program;
  settings.tolerance = parse_tolerance(arguments);
  if (arguments.timeout) settings.timeout = parse_seconds(*arguments.timeout, "--timeout");
  settings.reruns = static_cast<int>(parse_count(arguments.reruns, "--reruns", 0, most_reruns, 0));
  settings.jobs = static_cast<int>(parse_count(arguments.jobs, "--jobs", 1, 1024, usable_cores()));
  for (const std::string& impl : arguments.impls) MappedFile{impl};
  check_writable(arguments.out);

  settings.device_flag = arguments.device.value_or("");
  settings.device = open_device(arguments.device.value_or("auto"));
  const auto gpus = static_cast<int>(settings.device.indices().size());
  if (settings.jobs < gpus && arguments.jobs)
    throw BadInput(
        fmt::format("--jobs {} would leave some of the {} GPUs idle", settings.jobs, gpus));
  settings.jobs = std::max(settings.jobs, gpus);
  if (arguments.sanitize && !settings.device.simulated()) {
    const char* path = std::getenv("PATH");
    settings.device.sanitizer = find_sanitizer(path != nullptr ? path : "", installation::nvcc());
  }
  return settings;
}

std::set<const Operator*> match_operators(const std::string& pattern) {
  if (pattern.ends_with(".cu") || pattern.ends_with(".so")) {
    throw BadInput(fmt::format("'{0}' is not an operator; did you mean --impl {0}?", pattern));
  }
  if (pattern.find_first_of("*?[") == std::string::npos) return {&find_operator(pattern)};
  std::set<const Operator*> operators;
  for (const Operator* op : all_operators()) {
    if (glob_matches(pattern, op->name)) operators.insert(op);
  }
  if (!operators.empty()) return operators;
  throw BadInput(fmt::format("no operator matches '{}'; `opsweep list` shows them", pattern));
}

std::set<const Operator*> match_operators(const std::vector<std::string>& patterns) {
  if (patterns.empty()) return match_operators("*");
  std::set<const Operator*> operators;
  for (const std::string& pattern : patterns) operators.merge(match_operators(pattern));
  return operators;
}

std::vector<KernelEntry> load_without_running(const Arguments& arguments) {
  // A build without the built-in kernels still has its operators.
  if (arguments.impls.empty() && !std::filesystem::exists(installation::builtin_plugin()))
    return {};
  // A plugin may use the device as it loads, so give it one wherever that is free of risk.
  const bool simulate = !has_nvidia_gpu() && !installation::simulator().empty();
  return load_kernels(arguments.impls, arguments.nvcc_flags,
                      simulate ? open_device("sim") : no_device(), SweepSettings().timeout);
}

KernelFilter::KernelFilter(const Arguments& arguments) : names_(arguments.kernels) {
  for (const std::string& list : arguments.dtypes) {
    for (const std::string& word : split(list, ',')) dtypes_.insert(parse_dtypes(word));
  }
}

bool KernelFilter::admits(const KernelEntry& kernel) const {
  const auto named = [&](const std::string& glob) { return glob_matches(glob, kernel.name); };
  // A single dtype also selects the pairs that start from it.
  return (dtypes_.empty() || dtypes_.contains(kernel.dtype) ||
          dtypes_.contains(kernel.dtype.input)) &&
         (names_.empty() || std::any_of(names_.begin(), names_.end(), named));
}

void KernelFilter::require_matches(const std::vector<KernelEntry>& kernels) const {
  std::set<std::string> known;
  for (const KernelEntry& kernel : kernels) known.insert(kernel.name);
  for (const std::string& glob : names_) {
    if (std::none_of(known.begin(), known.end(),
                     [&](const auto& name) { return glob_matches(glob, name); })) {
      throw NoVerdict("no_kernel", unknown("kernel", glob, {known.begin(), known.end()}));
    }
  }
}

}  // namespace opsweep
