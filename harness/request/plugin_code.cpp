#include "harness/request/plugin_code.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "harness/sweep/reached_lines.hpp"
#include "reports/markup.hpp"

namespace opsweep {
namespace {

constexpr int lines_around = 3;
// They bound results.json for a plugin that includes a large library of templates.
constexpr std::size_t most_source_lines = 20'000;
constexpr std::size_t most_source_line_bytes = 240;

// Empty if it cannot be read, or may no longer be what was compiled.
std::vector<std::string> read_source(const Path& file, const Plugin& plugin) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const bool was_just_compiled = !plugin.compile_target.empty();
  if (!fs::is_regular_file(file, ignored) ||
      (!was_just_compiled &&
       fs::last_write_time(file, ignored) > fs::last_write_time(plugin.worker.plugin, ignored))) {
    return {};
  }
  try {
    return split(MappedFile(file).text(), '\n');
  } catch (const BadInput&) {
    return {};
  }
}

void add_excerpts(const FileCoverage& file, const std::vector<std::string>& text, std::size_t& room,
                  std::vector<SourceExcerpt>& excerpts) {
  std::int64_t last = -1;  // that is in an excerpt
  for (const std::int64_t code : file.unreached) {
    const std::int64_t end = std::min(code + lines_around, std::ssize(text));
    for (auto line = std::max<std::int64_t>({code - lines_around, last + 1, 1});
         line <= end && room > 0; last = line++, --room) {
      if (line != last + 1) excerpts.push_back({file.file, static_cast<int>(line)});
      std::string_view shown = text[line - 1];
      if (shown.ends_with('\r')) shown.remove_suffix(1);
      excerpts.back().lines.push_back(clipped(shown, most_source_line_bytes));
    }
  }
}

// Every kernel that the simulator can read. `limit` is in seconds.
std::vector<protocol::KernelCode> list_kernels(const Plugin& plugin, double limit,
                                               bool with_mutants) try {
  return retry_if_killed([&]() -> std::vector<protocol::KernelCode> {
    WorkerProcess worker(plugin.worker);
    if (std::holds_alternative<Fault>(worker.receive(limit))) return {};
    worker.send(protocol::DeviceCode{with_mutants ? 1 : 0});
    const auto reply = worker.receive(limit);
    const auto* packet = std::get_if<wire::Packet>(&reply);
    if (packet == nullptr) return {};
    return packet->as<protocol::DeviceCode>().kernels;
  });
} catch (const std::runtime_error&) {
  return {};  // its kernels' own workers will meet the same trouble, and report it
}

}  // namespace

PluginCode read_plugin_code(const std::vector<Assignment>& assignments,
                            const SweepSettings& settings, bool with_mutants) {
  PluginCode all;
  if (!settings.device.simulated() || settings.purpose != SweepSettings::Purpose::sweep) return all;
  std::set<const Plugin*> listed;
  std::map<std::string, const Plugin*> owners;  // by file
  for (const Assignment& assignment : assignments) {
    const Plugin& plugin = *assignment.kernel->plugin;
    if (plugin.impl.empty() || plugin.obstacle || !plugin.has_ptx || !listed.insert(&plugin).second)
      continue;
    for (auto& kernel :
         list_kernels(plugin, start_limit(settings.device, settings.timeout), with_mutants)) {
      all.coverage.add(coverage_of(kernel));
      if (with_mutants) all.kernels.push_back(std::move(kernel));
    }
    for (const FileCoverage& file : all.coverage.files) owners.emplace(file.file, &plugin);
  }
  std::size_t room = most_source_lines;
  for (const FileCoverage& file : all.coverage.files)
    add_excerpts(file, read_source(file.file, *owners.at(file.file)), room, all.source);
  return all;
}

}  // namespace opsweep
