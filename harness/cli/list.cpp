#include <fmt/core.h>

#include "core/containers.hpp"
#include "core/operator.hpp"
#include "core/text.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/cli/requests.hpp"
#include "reports/json.hpp"

namespace opsweep {
namespace {

using Words = std::vector<std::string>;

constexpr int list_format = 1;

Json operator_json(const Operator& op) {
  return {{"name", op.name},
          {"meaning", op.description.meaning},
          {"inputs", op.inputs},
          {"outputs", op.outputs},
          {"dtypes",
           map_to_vector(op.dtypes, [](DTypes dtype) { return std::string(name_of(dtype)); })},
          {"families", map_to_vector(op.families, &Family::name)},
          {"attributes", map_to_vector(op.attributes, &Attribute::name)},
          {"signature", op.signature()},
          {"bound", op.description.bound},
          {"edges", op.description.edges}};
}

std::string operator_text(const Operator& op, const std::vector<const KernelEntry*>& kernels) {
  std::string text = fmt::format("{}: {}\n  families {}", op.signature(), op.description.meaning,
                                 join(map_to_vector(op.families, &Family::name), " "));
  for (std::size_t i = 0; i < kernels.size();) {
    const KernelEntry& first = *kernels[i];
    Words dtypes;
    for (; i < kernels.size() && kernels[i]->plugin == first.plugin &&
           kernels[i]->index == first.index;
         ++i) {
      dtypes.emplace_back(name_of(kernels[i]->dtype));
    }
    const std::string line =
        fmt::format("{} ({}) {}", first.name, join(dtypes, " "), spelled(first.declarations.list));
    text += fmt::format("\n  kernel   {}", trim(line));
  }
  return printable(text);
}

}  // namespace

int list_command(const Arguments& arguments) {
  const KernelFilter filter = parse_filter(arguments);
  Catalogue catalogue = built_in_catalogue();
  const auto kernels = load_without_running(arguments, catalogue);
  const OperatorSet wanted = match_operators(arguments.targets, catalogue);
  const bool narrowed =
      !arguments.impls.empty() || !arguments.kernels.empty() || !arguments.dtypes.empty();

  Json json{{"format", list_format}, {"operators", Json::array()}, {"kernels", Json::array()}};
  for (const Operator* op : catalogue.all()) {
    std::vector<const KernelEntry*> own;
    for (const KernelEntry& kernel : kernels) {
      if (kernel.op == op && filter.admits(kernel)) own.push_back(&kernel);
    }
    const bool unused = arguments.targets.empty() && narrowed && own.empty();
    if (!wanted.contains(op) || (unused && op->definition.empty())) continue;
    if (!arguments.json) say(operator_text(*op, own));
    json["operators"].push_back(operator_json(*op));
    for (const KernelEntry* kernel : own) {
      const Words declarations = map_to_vector(
          kernel->declarations.list, [](const Declaration& each) { return each.spelled(); });
      json["kernels"].push_back({{"name", kernel->name},
                                 {"op", op->name},
                                 {"dtype", name_of(kernel->dtype)},
                                 {"declarations", declarations}});
    }
  }
  if (arguments.json) say(std::string(trim(json_text(json))));
  return exit_passed;
}

}  // namespace opsweep
