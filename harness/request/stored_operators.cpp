#include "harness/request/stored_operators.hpp"

#include <fmt/core.h>

#include "harness/record/seed_file.hpp"
#include "harness/sweep/assignment.hpp"
#include "harness/system/installation.hpp"
#include "reference/graph/graph_operator.hpp"
#include "reports/json_input.hpp"

namespace opsweep {
namespace {

constexpr int graph_file_format = 1;
constexpr int most_graph_mebibytes = 256;

bool is_graph_file(const Path& path) { return lower(path.extension().string()) == ".graph"; }

// A graph file was saved on purpose, so it comes first, and may replace a built-in operator. A seed
// file may not: many a function is called softmax. The order is otherwise that of the paths.
std::vector<Path> files_with_graphs(const Path& place) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(place, ignored)) return {place};
  std::vector<Path> files;
  for (std::filesystem::recursive_directory_iterator entry(place, ignored), end; entry != end;
       entry.increment(ignored)) {
    const Path& path = entry->path();
    const bool is_built_in =
        built_in_catalogue().named(path.parent_path().filename().string()) != nullptr;
    if (is_graph_file(path) || (!is_built_in && lower(path.extension().string()) == ".json"))
      files.push_back(path);
  }
  std::ranges::sort(files, {},
                    [](const Path& path) { return std::pair(!is_graph_file(path), path); });
  return files;
}

}  // namespace

RecordedOperator recorded_operator(const std::string& word) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(word, ignored)) return {operator_of_case(word), {}};
  try {
    const MappedFile file(word);
    const JsonDocument document(file.text(), most_graph_mebibytes);
    const Field root = document.root();
    if (!is_graph_file(word))
      return {operator_of_case(root["case"].text()), root.text_or_empty("graph")};
    require_format(root, graph_file_format);
    return {{}, root["graph"].text()};
  } catch (const BadInput& error) {
    if (!is_graph_file(word)) return {};
    throw BadInput(fmt::format("graph file '{}': {}", word, error.what()));
  }
}

void add_stored_operators(const std::vector<std::string>& places, Catalogue& catalogue) {
  std::set<std::string> added;
  for (const std::string& place : places) {
    for (const Path& file : files_with_graphs(place)) {
      const RecordedOperator recorded = recorded_operator(file);
      if (recorded.graph.empty() || added.contains(recorded.name)) continue;
      try {
        auto op = reference::graph::graph_operator(recorded.graph);
        if (added.insert(op->name).second) catalogue.add(std::move(op));
      } catch (const BadInput& error) {
        throw BadInput(fmt::format("'{}': {}", file.string(), error.what()));
      }
    }
  }
}

std::vector<KernelEntry> load_without_running(const std::vector<std::string>& impls,
                                              const std::vector<std::string>& flags,
                                              Catalogue& catalogue) {
  const bool built_in = impls.empty();
  // A build without the built-in kernels still has its operators.
  if (built_in && !std::filesystem::exists(installation::builtin_plugin())) return {};
  // A plugin may use the device as it loads, so give it one wherever that is free of risk.
  const bool simulate = !has_nvidia_gpu() && !installation::simulator().empty();
  Device device = simulate ? open_device("sim") : no_device();
  if (built_in) device.info.arch = "sm_90";  // which has them all
  return built_in ? load_built_in_kernels(device, default_timeout)
                  : load_kernels(impls, flags, device, default_timeout, catalogue);
}

}  // namespace opsweep
