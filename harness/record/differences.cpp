#include "harness/record/differences.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace opsweep {
namespace {

std::string device_text(const DeviceInfo& device) {
  if (device.kind == DeviceKind::cpu) return "the CPU";
  return fmt::format("{} ({})", device.kind == DeviceKind::sim ? "the simulator" : device.name,
                     device.arch);
}

}  // namespace

std::string differences(const Seed& seed, const Device& device, const std::string& toolkit) {
  const DeviceInfo then = seed.device.value_or(DeviceInfo());
  const DeviceInfo& now = device.info;
  std::vector<std::string> parts;
  const auto compare = [&](const char* label, const std::string& was, const std::string& is) {
    if (!was.empty() && was != is) parts.push_back(fmt::format("{}{}, not {}", label, is, was));
  };
  if (seed.device) compare("", device_text(then), device_text(now));
  if (then.multiprocessors != 0 && then.multiprocessors != now.multiprocessors) {
    parts.push_back(fmt::format("{}, not {}", counted(now.multiprocessors, "multiprocessor"),
                                then.multiprocessors));
  }
  compare("toolkit ", seed.toolkit, toolkit);
  if (then.kind == DeviceKind::cuda && now.kind == DeviceKind::cuda)
    compare("driver ", then.driver, now.driver);

  const bool scheduled =
      seed.name.schedule != 0 || (seed.shrunk && seed.shrunk->setup.schedule != 0);
  if (!device.simulated() && then.kind != DeviceKind::cuda && scheduled) {
    parts.emplace_back("its schedule is ignored, as a GPU has its own");
  }
  if (device.simulated() && then.kind == DeviceKind::cuda) {
    parts.emplace_back("simulated schedules stand in for the GPU's");
  }
  if (!device.simulated() && !seed.sanitizer.empty() && device.sanitizer.empty()) {
    parts.push_back(seed.sanitizer + " found it, and runs only with --sanitize");
  }
  return join(parts, "; ");
}

}  // namespace opsweep
