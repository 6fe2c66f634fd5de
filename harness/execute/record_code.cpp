#include "harness/execute/record_code.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace opsweep {
namespace {

// What lies between the next `before` and any of `ends`. The text then starts after it.
std::string_view take(std::string_view& text, std::string_view before, std::string_view ends) {
  const std::size_t at = text.find(before);
  text.remove_prefix(at == text.npos ? text.size() : at + before.size());
  const std::string_view found = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(found.size());
  return found;
}

// With several architectures nvcc keeps NAME.compute_XY.ptx for each.
bool is_ptx_of(const Path& ptx, const Path& name) {
  const Path stem = ptx.stem();
  return stem == name ||
         (stem.stem() == name && stem.extension().string().starts_with(".compute_"));
}

}  // namespace

std::string record_code(std::string_view dry_run, const std::vector<Path>& kept_ptx) {
  std::string record;
  for (const std::string& line : split(dry_run, '\n')) {
    if (!line.starts_with("#$ fatbinary ") || line.find(" -link ") != line.npos) continue;
    if (line.find(" --device-c") != line.npos) return "";
    std::string_view rest = line;
    const Path name = Path(take(rest, "--embedded-fatbin=\"", "\"")).stem().stem();
    std::string version;
    bool has_kernels = false;
    for (const Path& ptx : kept_ptx) {
      if (!is_ptx_of(ptx, name)) continue;
      const MappedFile file(ptx);
      std::string_view text = file.text();
      version = take(text, "\n.version ", "\n");
      has_kernels = has_kernels || text.find(".entry ") != text.npos;
    }
    std::string images;
    for (rest = line; !rest.empty();) {
      const std::string_view kind = take(rest, "--image3=kind=", ",");
      const std::string_view architecture = take(rest, ",sm=", ",");
      if (kind == "elf") images += fmt::format("elf {}\n", architecture);
      if (kind == "ptx") images += fmt::format("ptx {} {}\n", architecture, version);
    }
    if (version.empty() || images.empty()) return "";
    // A blank line keeps the section from being empty where no file has kernels.
    record += has_kernels ? fmt::format("source {}.cu\n{}", name.string(), images) : "\n";
  }
  return record;
}

}  // namespace opsweep
