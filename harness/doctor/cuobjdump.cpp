#include "harness/doctor/cuobjdump.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/containers.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/system/code_record.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/process.hpp"

namespace opsweep::doctor {
namespace {

using Names = std::set<std::string>;

// One block of the listing.
struct Entry {
  std::string kind;
  std::map<std::string, std::string> fields = {};
  Names functions = {};  // listed for machine code alone
};

std::vector<Entry> entries_of(std::string_view listing) {
  std::vector<Entry> entries;
  for (const std::string& full : split(listing, '\n')) {
    const std::string line(trim(full));
    if (line.starts_with("Fatbin ")) entries.push_back({split(line, ' ')[1]});
    if (entries.empty()) continue;
    if (line.starts_with("Function ")) entries.back().functions.insert(line);
    if (const std::size_t at = line.find(" = "); at != line.npos)
      entries.back().fields.emplace(line.substr(0, at), line.substr(at + 3));
  }
  return entries;
}

DeviceCode image_of(const Entry& entry) {
  const std::string architecture = lookup(entry.fields, "arch");
  const std::string number = architecture.substr(architecture.find('_') + 1);
  if (entry.kind == "elf") return parse_image(number, {});
  std::string version = lookup(entry.fields, "code version");  // "[9,0]"
  std::erase_if(version, [](char c) { return c == '[' || c == ']'; });
  std::ranges::replace(version, ',', '.');
  return parse_image(number, version);
}

bool are_disjoint(const Names& some, const Names& others) {
  return !some.empty() && !others.empty() &&
         std::ranges::none_of(some, [&](const std::string& name) { return others.contains(name); });
}

}  // namespace

// A file's images are listed together, but with no mark between files, and named only under
// -lineinfo. Another name, other functions or the same image again shows that a new file has begun.
std::vector<CodeUnit> parse_listing(std::string_view listing) {
  const std::vector<Entry> entries = entries_of(listing);
  if (entries.empty()) throw BadInput("it lists no code");
  std::vector<CodeUnit> units;
  Names functions;
  std::string empty_source;  // of the last machine code with no function
  for (const Entry& entry : entries) {
    if (entry.kind != "elf" && entry.kind != "ptx") continue;
    const DeviceCode image = image_of(entry);
    const std::string source = lookup(entry.fields, "identifier");
    if (!image.is_ptx && entry.functions.empty()) {
      empty_source = source;
      continue;
    }
    // PTX never lists functions, so it counts as empty where the machine code of its file is.
    if (image.is_ptx && !source.empty() && source == empty_source) continue;
    const auto is_same = [&](const DeviceCode& other) { return other.text() == image.text(); };
    if (units.empty() || units.back().source != source ||
        are_disjoint(functions, entry.functions) ||
        std::ranges::any_of(units.back().images, is_same)) {
      units.push_back({source, {}});
      if (source.empty()) units.back().doubt = CodeUnit::Doubt::whose_ptx;
      functions.clear();
    }
    units.back().images.push_back(image);
    functions.insert(entry.functions.begin(), entry.functions.end());
  }
  return units;
}

std::vector<CodeUnit> ask_cuobjdump(const Path& plugin) {
  std::error_code ignored;
  const Path toolkit = std::filesystem::canonical(installation::nvcc(), ignored).parent_path();
  for (const Path& tool : {Path("cuobjdump"), toolkit / "cuobjdump"}) {
    Finished finished;
    try {
      finished = run_to_end({{tool, "--dump-resource-usage", std::filesystem::absolute(plugin)}});
    } catch (const NoVerdict&) {
      continue;
    }
    if (finished.status == 0) return parse_listing(finished.output);
    const std::string_view said = trim(finished.output);
    throw BadInput(fmt::format("it ended with {}: {}", status_name(finished.status),
                               said.substr(said.rfind('\n') + 1)));
  }
  throw BadInput("it is neither in PATH nor beside nvcc");
}

}  // namespace opsweep::doctor
