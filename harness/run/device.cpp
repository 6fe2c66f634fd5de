#include "harness/run/device.hpp"

#include <fmt/core.h>

#include <fstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/run/worker_process.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

namespace fs = std::filesystem;

constexpr double probe_seconds = 120;  // a driver without persistence mode is slow to wake

std::string first_word(const Path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Device probe(const char* kind, const Path& runtime, int index) {
  const SharedMemory unused(memory_file("unused"), true);
  WorkerProcess worker({runtime, "", index}, unused, unused);
  const auto reply = worker.receive(probe_seconds);
  if (const Fault* fault = std::get_if<Fault>(&reply)) {
    throw NoVerdict("device_error", std::string(trim(fault->message + "\n" + fault->output)));
  }
  const auto ready = std::get<wire::Packet>(reply).as<protocol::Ready>();
  const DeviceInfo info{kind,
                        ready.device_name,
                        fmt::format("sm_{}{}", ready.major, ready.minor),
                        index,
                        ready.multiprocessors,
                        version_text(ready.driver),
                        version_text(ready.runtime)};
  return {.info = info, .exclusive = ready.exclusive != 0};
}

Device open_simulator() {
  if (installation::simulator().empty()) {
    throw NoVerdict("no_device", "there is no GPU to use, and this build has no simulator");
  }
  return probe("sim", installation::simulator(), 0);
}

Device open_gpu(int index) {
  try {
    return probe("cuda", real_runtime(installation::cudart_soname()), index);
  } catch (const NoVerdict& error) {
    const char* state = has_nvidia_gpu() ? "this machine has an NVIDIA GPU, but cannot use"
                                         : "this machine has no NVIDIA GPU, and so no";
    throw NoVerdict(error.code, fmt::format("{} cuda:{} ({}); --device sim needs no GPU", state,
                                            index, error.what()));
  }
}

}  // namespace

std::string Device::compile_target() const {
  // The simulator reads PTX alone. A GPU gets machine code, which an older driver can load too.
  const std::string number = info.arch.substr(3);
  return fmt::format("arch=compute_{0},code={1}_{0}", number,
                     info.kind == "cuda" ? "sm" : "compute");
}

bool has_nvidia_gpu(const Path& root) {
  std::error_code ignored;
  // With a driver; on a Jetson; under WSL.
  for (const char* sign : {"dev/nvidia0", "proc/driver/nvidia/gpus", "dev/nvhost-gpu", "dev/nvgpu",
                           "usr/lib/wsl/lib/libcuda.so.1"}) {
    if (fs::exists(root / sign, ignored)) return true;
  }
  // Without one: NVIDIA's vendor number, and the class of display controllers.
  for (const auto& entry : fs::directory_iterator(root / "sys/bus/pci/devices", ignored)) {
    if (first_word(entry.path() / "vendor") == "0x10de" &&
        first_word(entry.path() / "class").starts_with("0x03")) {
      return true;
    }
  }
  return false;
}

Device open_device(std::string_view choice) {
  const std::string word = lower(choice);
  if (word == "sim") return open_simulator();
  if (word == "cuda" || (word == "auto" && has_nvidia_gpu())) return open_gpu(0);
  if (word == "auto") return {open_simulator().info, true};
  if (word.starts_with("cuda:")) {
    const auto index = parse_unsigned(word.substr(5));
    if (index && *index < 1024) return open_gpu(static_cast<int>(*index));
  }
  throw BadInput(unknown("device", choice, {"auto", "sim", "cuda", "cuda:0"}));
}

Device no_device() {
  Device device;
  device.info.kind = "none";
  device.info.arch = "sm_80";
  device.info.index = -1;
  return device;
}

Path real_runtime(const std::string& soname) {
  const Path built_with = installation::cuda_library_folder() / soname;
  return fs::exists(built_with) ? built_with : Path(soname);
}

}  // namespace opsweep
