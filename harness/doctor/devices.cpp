#include "harness/doctor/devices.hpp"

#include <fmt/core.h>

#include <map>

#include "core/architectures.hpp"
#include "core/containers.hpp"
#include "core/text.hpp"
#include "harness/doctor/system_probe.hpp"
#include "harness/system/installation.hpp"

namespace opsweep::doctor {
namespace {

std::string driver_for(int runtime) {
  const int major = runtime / 1000;
  const char* release = major == 12 ? " (525 or later)" : major == 13 ? " (580 or later)" : "";
  return fmt::format("a driver for CUDA {}{}", major, release);
}

std::string fix_for(const std::string& error_name) {
  static const std::map<std::string, const char*> fixes{
      {"cudaErrorNoDevice",
       "see that CUDA_VISIBLE_DEVICES is unset or names a GPU, and that this user may open "
       "/dev/nvidia*; start a container with --gpus all"},
      {"cudaErrorSystemDriverMismatch",
       "the driver's library and its kernel module are of different releases; reboot, or take a "
       "stale libcuda.so.1 off LD_LIBRARY_PATH"},
      {"cudaErrorCompatNotSupportedOnDevice",
       "take the cuda-compat folder off the library path, since this GPU does not support it"},
      {"cudaErrorStubLibrary", "take the toolkit's stubs folder off LD_LIBRARY_PATH"},
      {"cudaErrorSystemNotReady", "start nvidia-fabricmanager, of the driver's own release"}};
  return lookup(fixes, error_name, "see what nvidia-smi and dmesg say; a reboot often clears this");
}

// Nothing for every device.
std::optional<int> chosen_index(std::string_view choice) {
  const std::string word = lower(choice);
  if (word == "auto" || word == "sim" || word == "cuda" || simulator_named(word)) return {};
  const auto index = word.starts_with("cuda:") ? parse_unsigned(word.substr(5)) : std::nullopt;
  if (index && *index < 1024) return static_cast<int>(*index);
  if (word.starts_with("sim:")) refuse_device(choice);
  throw BadInput(unknown("device", choice, {"auto", "sim", "cuda", "cuda:0"}));
}

Gpu open_one(const std::string& name, int index, const Path& runtime,
             const protocol::Survey& survey) {
  Device device = open_device(name);
  device.info.index = index;
  const CodeTarget target{std::stoi(device.info.arch.substr(3)), survey.driver};
  return {device, runtime, target, survey.takes_any_code != 0, survey.bus_addresses.at(index)};
}

}  // namespace

std::string Gpu::name() const {
  if (!device.simulated()) return flag();
  return device.info.index == 0 ? "the simulator"
                                : fmt::format("the simulator's device {}", device.info.index);
}

std::string Gpu::flag() const {
  if (!device.simulated()) return fmt::format("cuda:{}", device.info.index);
  return device.follows_code ? "sim" : simulator_name(device.architecture);
}

Check check_driver(const protocol::Survey& survey, bool has_gpu) {
  const std::string& error = survey.error_name;
  const bool no_driver = survey.driver == 0 && error == "cudaErrorInsufficientDriver";
  if (!has_gpu && (no_driver || error == "cudaErrorNoDevice")) {
    return problem("driver", Blame::machine, Reason::no_device, "this machine has no NVIDIA GPU",
                   "use --device sim, or start the container with --gpus all");
  }
  if (no_driver) {
    return problem(
        "driver", Blame::machine, "no_driver",
        "there is a GPU, but no driver: libcuda.so.1 does not load",
        fmt::format("install {}; start a container with --gpus all", driver_for(survey.runtime)));
  }
  const std::string versions =
      fmt::format("the driver is for CUDA {}, and the runtime is {}", dotted_version(survey.driver),
                  dotted_version(survey.runtime));
  if (error == "cudaErrorInsufficientDriver") {
    return problem("driver", Blame::machine, "driver_too_old",
                   versions + ", which needs a newer one",
                   fmt::format("install {}, or build opsweep and the plugins with CUDA {}",
                               driver_for(survey.runtime), dotted_version(survey.driver)));
  }
  if (!error.empty()) {
    return problem("driver", Blame::machine,
                   error == "cudaErrorNoDevice" ? Reason::no_device : Reason::device_error,
                   fmt::format("no GPU can be used ({}: {})", error, survey.error_text),
                   fix_for(error));
  }
  if (survey.driver >= survey.runtime) return ok("driver", versions);
  return note("driver", versions +
                            "; machine code runs under an older driver of the same major "
                            "release, but newer PTX does not");
}

std::vector<Gpu> open_devices(std::string_view choice, Checks& checks) {
  const std::optional<int> only = chosen_index(choice);
  const bool for_want_of_gpu = lower(choice) == "auto" && !has_nvidia_gpu();
  const std::string word = for_want_of_gpu ? "sim" : lower(choice);
  const bool simulated = word.starts_with("sim");
  const Path runtime =
      simulated ? installation::simulator() : real_runtime(installation::cudart_soname());
  if (runtime.empty()) {
    checks.push_back(problem("device", Blame::build, Reason::no_device,
                             "there is no GPU to use, and this build has no simulator",
                             "configure with -DOPSWEEP_SIMULATOR=ON"));
    return {};
  }
  if (for_want_of_gpu)
    checks.push_back(note("device", "this machine has no NVIDIA GPU, so the simulator is used"));

  protocol::Survey survey;
  try {
    survey = SystemProbe({runtime, "", -1}).ask<protocol::Survey>(survey);
  } catch (const NoVerdict& error) {
    checks.push_back(problem(
        "driver", Blame::machine, error.code, error.what(),
        error.code == Reason::no_runtime
            ? fmt::format("add the folder of {} to LD_LIBRARY_PATH", installation::cudart_soname())
            : fix_for("")));
    return {};
  }
  // The stand-in gives this for a pose that it does not understand.
  if (simulated && survey.error_name == "cudaErrorInitializationError")
    throw BadInput(survey.error_text);
  // The plain simulator has no driver to speak of.
  if (survey.takes_any_code == 0 || !survey.error_name.empty())
    checks.push_back(check_driver(survey, simulated || has_nvidia_gpu()));
  if (!survey.error_name.empty()) return {};

  const int count = static_cast<int>(survey.bus_addresses.size());
  if (only.value_or(0) >= count) {
    checks.push_back(
        problem("device", Blame::machine, Reason::no_device,
                fmt::format("there is no cuda:{}: the runtime sees {}, numbered from 0",
                            only.value_or(0), counted(count, "device")),
                "name another, or see what CUDA_VISIBLE_DEVICES hides"));
    return {};
  }
  std::vector<Gpu> gpus;
  for (int index = only.value_or(0); index <= only.value_or(count - 1); ++index) {
    try {
      const Gpu& gpu = gpus.emplace_back(
          open_one(simulated ? word : fmt::format("cuda:{}", index), index, runtime, survey));
      const DeviceInfo& info = gpu.device.info;
      checks.push_back(
          ok("device", fmt::format("{} is \"{}\", {}, with {}", gpu.name(), info.name, info.arch,
                                   counted(info.multiprocessors, "multiprocessor"))));
    } catch (const NoVerdict& error) {
      checks.push_back(problem("device", Blame::machine, error.code, error.what(),
                               "see in nvidia-smi whether another process holds the GPU or its "
                               "memory, and what its compute mode is"));
    }
  }
  return gpus;
}

}  // namespace opsweep::doctor
