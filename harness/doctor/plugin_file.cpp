#include "harness/doctor/plugin_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/doctor/cuobjdump.hpp"
#include "harness/doctor/toolkit.hpp"
#include "harness/system/code_record.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/linkage.hpp"

namespace opsweep::doctor {
namespace {

// Each has a private runtime by design, and returns its errors through its own interface.
bool is_nvidia_library(const std::string& name) {
  constexpr const char* prefixes[] = {
      "libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse", "libcutensor",
      "libcufile", "libcupti", "libcuda.", "libnccl",   "libnpp",      "libnv"};
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

// Its symbols are hidden and may be stripped, but its error messages stay.
bool holds_static_runtime(const Path& object) {
  try {
    const ElfFile file(object);
    const auto needed = file.needed();
    return std::ranges::none_of(needed, [](auto& name) { return name.starts_with("libcudart"); }) &&
           file.section(".rodata").find("CUDA driver version is insufficient for CUDA runtime") !=
               std::string_view::npos;
  } catch (const BadInput&) {
    return false;
  }
}

Checks check_runtimes(const ElfFile& file, const Path& plugin, const std::string& label) {
  // As a worker chooses it.
  std::string own;
  for (const std::string& name : file.needed()) {
    if (name.starts_with("libcudart.so")) own = name;
  }
  Checks checks;
  const auto add = [&](auto code, const std::string& what, const std::string& fix) {
    constexpr const char* harm = "so opsweep does not see the errors of launches made through it";
    checks.push_back(
        problem("runtime", Blame::build, code, fmt::format("{} {}, {}", label, what, harm), fix));
  };
  if (own.empty() && !file.section(".nv_fatbin").empty()) {
    add(Reason::static_runtime, "has a second CUDA runtime linked in statically",
        "link it with -cudart shared (in CMake, set CUDA_RUNTIME_LIBRARY to Shared)");
  }
  if (own.empty()) own = installation::cudart_soname();
  for (const Path& library : linked_libraries(plugin)) {
    const std::string name = library.filename();
    if (name == own || is_nvidia_library(name)) continue;
    if (name.starts_with("libcudart")) {
      add("second_runtime", fmt::format("brings in {} beside {}", library.string(), own),
          "build the plugin and the libraries that it links to against one CUDA runtime; `ldd` on "
          "each shows which it takes");
    } else if (holds_static_runtime(library)) {
      add("second_runtime",
          fmt::format("links to {}, which has a CUDA runtime of its own", library.string()),
          fmt::format("link {} with -cudart shared", name));
    }
  }
  if (checks.empty())
    checks.push_back(ok("runtime", fmt::format("{} shares the worker's {}", label, own)));
  return checks;
}

// Whether an image that does not fit may be of another file than the one that does.
bool is_ambiguous(const CodeUnit& unit, const DeviceCode& chosen, const CodeTarget& target) {
  return unit.doubt == CodeUnit::Doubt::whose_ptx &&
         std::ranges::any_of(unit.images, [&](const DeviceCode& other) {
           return (chosen.is_ptx || other.is_ptx) && chosen_image({"", {other}}, target) == nullptr;
         });
}

}  // namespace

Checks check_linkage(const Path& plugin, const std::string& label) {
  const ElfFile file(plugin);
  Checks checks = check_runtimes(file, plugin, label);
  if (const std::string abi = cxx_abi(file); !abi.empty()) {
    checks.push_back(ok("abi", fmt::format("{} uses {}; only C crosses to opsweep", label, abi)));
  }
  return checks;
}

KnownCode find_code(const Path& plugin) {
  try {
    const ElfFile file(plugin);
    if (auto units = build_record(file)) return {std::move(units)};
    if (file.section(".nv_fatbin").empty()) return {std::vector<CodeUnit>()};
    try {
      return {ask_cuobjdump(plugin)};
    } catch (const BadInput& error) {
      return {header_record(file), fmt::format("cuobjdump would tell, but {}", error.what())};
    }
  } catch (const BadInput& error) {
    return {std::nullopt, error.what()};
  }
}

Check check_code(const std::vector<CodeUnit>& units, const std::string& label,
                 const CodeTarget& target, const std::string& device) {
  if (const auto mismatch = find_arch_mismatch(units, target)) {
    return problem("architecture", Blame::build, mismatch->code,
                   fmt::format("{} on {}: {}", label, device, mismatch->reason),
                   fix_for_code(mismatch->code, own_toolkit(), target));
  }
  if (units.empty()) return ok("architecture", label + " has no device code of its own");
  std::set<std::string> images;
  int driver_needed = 0;
  bool is_guessed = false;
  for (const CodeUnit& unit : units) {
    const DeviceCode& image = *chosen_image(unit, target);
    if (unit.doubt == CodeUnit::Doubt::what_was_kept) {
      return note("architecture",
                  fmt::format("doctor cannot tell whether {} runs on {}: CUDA {} made {}, and may "
                              "have kept machine code, PTX or both",
                              label, device, dotted_version(unit.toolkit), image.text()));
    }
    is_guessed = is_guessed || is_ambiguous(unit, image, target);
    images.insert(image.text());
    if (image.is_ptx)
      driver_needed = std::max(driver_needed, first_cuda_for_ptx(image.ptx_version));
  }
  const std::string condition =
      target.driver || driver_needed == 0
          ? ""
          : fmt::format(", given a driver for CUDA {} or later", dotted_version(driver_needed));
  const std::string message = fmt::format("{} runs on {} from its {}{}", label, device,
                                          join({images.begin(), images.end()}, " and "), condition);
  if (!is_guessed) return ok("architecture", message);
  return note("architecture", message +
                                  ", if its source files were all built alike; cuobjdump tells "
                                  "them apart only under -lineinfo");
}

}  // namespace opsweep::doctor
