#include "harness/system/device_code.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {
namespace {

constexpr std::size_t most_named = 4;

// Machine code is not shared between a Tegra and any other GPU. Orin shares it from CUDA 13.2.
bool is_incompatible_tegra(int architecture, const CodeTarget& target) {
  constexpr int tegras[] = {32, 53, 62, 72, 87, 101, 110};
  if (architecture == 87 && target.driver.value_or(0) >= 13020) return false;
  return std::ranges::count(tegras, architecture) != 0;
}

bool suits_architecture(const DeviceCode& image, const CodeTarget& target) {
  const int own = image.architecture;
  const int device = target.architecture;
  // CUDA 13 renamed sm_101 to sm_110.
  if (own == device || (std::min(own, device) == 101 && std::max(own, device) == 110)) return true;
  if (image.suffix == 'a' || own > device) return false;
  if (image.is_ptx && image.suffix == 0) return true;
  return own / 10 == device / 10 && !is_incompatible_tegra(own, target) &&
         !is_incompatible_tegra(device, target);
}

std::string subject(const std::vector<const CodeUnit*>& unfit, std::size_t all) {
  if (unfit.size() == all) return "the plugin has";
  std::vector<std::string> names;
  for (const CodeUnit* unit : unfit) {
    if (!unit->source.empty() && names.size() < most_named)
      names.push_back(unit->source.substr(unit->source.rfind('/') + 1));
  }
  if (!names.empty() && names.size() < unfit.size()) names.emplace_back("...");
  return fmt::format("{} of the plugin's {} source files{} {}", unfit.size(), all,
                     names.empty() ? "" : " (" + join(names, ", ") + ")",
                     unfit.size() == 1 ? "has" : "have");
}

}  // namespace

std::string dotted_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string DeviceCode::text() const {
  const std::string name = std::to_string(architecture) + std::string(suffix != 0 ? 1 : 0, suffix);
  if (is_ptx && ptx_version == 0) return "code for compute_" + name;
  return is_ptx ? fmt::format("PTX {} for compute_{}", dotted_version(ptx_version), name)
                : "machine code for sm_" + name;
}

// By the release history in the PTX manual. CUDA 12.6 brought no new version.
int first_cuda_for_ptx(int ptx_version) {
  if (ptx_version < 6030) return 9000;
  if (ptx_version < 7000) return ptx_version + 3970;
  return ptx_version + (ptx_version >= 8060 && ptx_version < 9000 ? 4010 : 4000);
}

const DeviceCode* chosen_image(const CodeUnit& unit, const CodeTarget& target) {
  const DeviceCode* best = nullptr;
  const auto rank = [](const DeviceCode& code) {
    return std::pair(!code.is_ptx, code.architecture);
  };
  for (const DeviceCode& image : unit.images) {
    if (!suits_architecture(image, target)) continue;
    if (image.is_ptx && target.driver && *target.driver < first_cuda_for_ptx(image.ptx_version))
      continue;
    if (best == nullptr || rank(image) > rank(*best)) best = &image;
  }
  return best;
}

std::optional<ArchMismatch> find_arch_mismatch(const std::vector<CodeUnit>& units,
                                               const CodeTarget& target) {
  std::vector<const CodeUnit*> unfit;
  std::vector<std::string> images;
  bool lacks_architecture = false;
  int driver_needed = 0;
  for (const CodeUnit& unit : units) {
    if (chosen_image(unit, target) != nullptr) continue;
    unfit.push_back(&unit);
    for (const DeviceCode& image : unit.images) {
      if (std::ranges::count(images, image.text()) == 0) images.push_back(image.text());
    }
    if (const DeviceCode* ptx = chosen_image(unit, {target.architecture}); ptx != nullptr) {
      driver_needed = std::max(driver_needed, first_cuda_for_ptx(ptx->ptx_version));
    } else {
      lacks_architecture = true;
    }
  }
  if (unfit.empty()) return {};
  const std::string has = subject(unfit, units.size()) + " only " + join(images, " and ");
  // The header knows nothing of the files that do not include it.
  const bool every_file =
      unfit.size() == units.size() && units.front().doubt != CodeUnit::Doubt::what_was_kept;
  if (lacks_architecture) {
    return ArchMismatch{Reason::missing_arch,
                        fmt::format("{0}, and sm_{1} needs machine code for sm_{1} or PTX for "
                                    "compute_{1} or lower",
                                    has, target.architecture),
                        every_file};
  }
  return ArchMismatch{
      Reason::ptx_too_new,
      fmt::format("{}, and compiling that for sm_{} takes a driver for CUDA {}, where "
                  "this one is for {}",
                  has, target.architecture, dotted_version(driver_needed),
                  dotted_version(target.driver.value_or(0))),
      every_file};
}

}  // namespace opsweep
