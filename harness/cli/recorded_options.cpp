#include "harness/cli/recorded_options.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace opsweep {

std::map<std::string, std::string> recorded_options(const Arguments& arguments,
                                                    const Request& request) {
  const SweepSettings& settings = request.settings;
  const Overrides& pinned = request.overrides;
  std::map<std::string, std::string> options;
  const auto add = [&](const char* name, const std::set<std::string>& words) {
    if (!words.empty()) options[name] = join({words.begin(), words.end()}, " ");
  };
  add("operators", {arguments.targets.begin(), arguments.targets.end()});
  add("--kernel", {arguments.kernels.begin(), arguments.kernels.end()});
  add("--family", {arguments.families.begin(), arguments.families.end()});
  if (!arguments.declarations.empty())
    options["--declare"] = spelled(parse_declarations(arguments.declarations));
  std::set<std::string> dtypes;
  for (const DTypes dtype : request.filter.dtypes) dtypes.insert(name_of(dtype));
  add("--dtype", dtypes);
  for (const auto& [input, shape] : pinned.shapes) options["--shape"] += bracketed(shape);
  if (!pinned.attributes.empty()) options["--attr"] = attributes_text(pinned.attributes);
  if (settings.budget) {
    options["--budget"] = fmt::format("{}s", *settings.budget);
  } else if (!arguments.exhaustive && !arguments.large) {
    options["--cases"] = std::to_string(settings.cases);
  }
  if (request.mutation && request.mutation->budget)
    options["--budget"] = fmt::format("{}s", *request.mutation->budget);
  if (settings.reruns > 0) options["--reruns"] = std::to_string(settings.reruns);
  if (arguments.suppressions)
    options["--suppressions"] = content_hash(MappedFile(*arguments.suppressions).text());
  if (settings.fail_fast) options["--fail-fast"] = "given";
  options["--timeout"] = fmt::format("{}s", settings.timeout);
  return options;
}

}  // namespace opsweep
