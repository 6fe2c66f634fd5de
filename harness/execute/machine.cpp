#include "harness/execute/machine.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include "core/text.hpp"

namespace opsweep {
namespace {

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace

Machine this_machine(const Device& device) {
  utsname system{};
  uname(&system);
  Machine machine{system.nodename,
                  fmt::format("{} {} {}", system.sysname, system.release, system.machine),
                  processor_name(),
                  static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
                  sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                  {}};
  if (device.info.kind != DeviceKind::cuda) return machine;
  for (const int index : device.indices())
    machine.gpus.push_back(fmt::format("cuda:{} {}", index, device.info.name));
  return machine;
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts))};
}

}  // namespace opsweep
