#include "harness/execute/ptx_sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "core/architectures.hpp"

namespace opsweep {
namespace {

// With several architectures nvcc keeps NAME.compute_XY.ptx for each. This is XY, or else 0.
long architecture_of(const Path& ptx) {
  constexpr std::string_view prefix = ".compute_";
  const std::string tag = ptx.stem().extension();
  return tag.starts_with(prefix) ? std::strtol(tag.c_str() + prefix.size(), nullptr, 10) : 0;
}

// nvcc gives fatbinary the options that ptxas got, or that a driver is to compile the PTX with.
std::string_view ptxas_options(std::string_view dry_run) {
  constexpr std::string_view flag = " --cmdline=\"";
  const std::size_t at = dry_run.find(flag);
  if (at == dry_run.npos) return {};
  dry_run.remove_prefix(at + flag.size());
  return dry_run.substr(0, dry_run.find_first_of("\"\n"));
}

}  // namespace

PtxSections ptx_sections(std::string_view dry_run, std::vector<Path> kept_ptx) {
  constexpr long oldest = simulated_architectures.front();
  std::ranges::sort(kept_ptx, {}, [&](const Path& ptx) {
    const long architecture = architecture_of(ptx);
    return std::tuple(architecture > oldest, std::abs(architecture - oldest), ptx);
  });
  const Path& main = kept_ptx.front();
  const std::string id = content_hash(MappedFile(main).text());
  const auto with_notes = [&](const Path& ptx, const char* role) {
    return fmt::format("{}\n// opsweep {}: {}\n// opsweep ptxas: {}\n", MappedFile(ptx).text(),
                       role, id, ptxas_options(dry_run));
  };
  PtxSections sections{with_notes(main, "file"), {}};
  for (const Path& ptx : kept_ptx) {
    if (ptx != main && architecture_of(ptx) > oldest && ptx.stem().stem() == main.stem().stem())
      sections.variants += with_notes(ptx, "variant of");
  }
  return sections;
}

int newest_target(std::string_view ptx) {
  constexpr std::string_view directive = "\n.target sm_";
  const char* const end = ptx.data() + ptx.size();
  int newest = 0;
  // A plugin holds megabytes of PTX, and memmem is many times as fast as string_view::find.
  for (const char* at = ptx.data(); at != end;) {
    at = static_cast<const char*>(memmem(at, end - at, directive.data(), directive.size()));
    if (at == nullptr) break;
    int target = 0;
    at = std::from_chars(at + directive.size(), end, target).ptr;
    newest = std::max(newest, target);
  }
  return newest;
}

}  // namespace opsweep
