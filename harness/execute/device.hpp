// Chooses what kernels run on.
#pragma once

#include <memory>
#include <string_view>

#include "harness/execute/core_share.hpp"
#include "harness/system/files.hpp"
#include "reports/results.hpp"

namespace opsweep {

struct Device {
  DeviceInfo info;
  bool for_want_of_gpu = false;  // --device auto found none
  bool exclusive = false;        // it takes one process at a time
  Path sanitizer = {};           // compute-sanitizer, where cases are to run under it too
  Path suppressions = {};        // a file of that tool's reports that are not to count
  std::vector<int> others = {};  // more GPUs of the same model, which share the work

  // Of the simulator. Under OPSWEEP_SIM_POSE, `info` may give another architecture.
  int architecture = 0;
  bool follows_code = false;   // the user named no architecture
  bool poses_context = false;  // starting a worker costs about as much as on a GPU
  std::shared_ptr<CoreShare> cores = std::make_shared<CoreShare>();

  // Where it follows the code, moves the simulator on to an architecture that runs this target.
  void follow(int target);

  std::vector<int> indices() const;
  Device on(int index) const;

  bool simulated() const { return info.kind == DeviceKind::sim; }

  // Each worker creates a CUDA context, which takes about half a second.
  bool has_contexts() const { return !simulated() || poses_context; }

  // nvcc's -gencode value for this device.
  std::string compile_target() const;
};

// Whether the system under `root` has an NVIDIA GPU, working or not.
bool has_nvidia_gpu(const Path& root = "/");

// From "auto", "sim", "sim:sm_90", "cuda", "cuda:N", "cuda:N,M" or "cuda:all". Throws BadInput for
// other text or GPUs of several models, and NoVerdict where one is absent or unusable.
Device open_device(std::string_view choice);

// The usual values of --device, for completion and for advice.
std::vector<std::string> device_choices();

// For a value of --device that names no device.
[[noreturn]] void refuse_device(std::string_view choice);

// For loading plugins without running them: it needs no GPU and no driver.
Device no_device();

// The CUDA runtime of this soname, from the toolkit that opsweep was built with if that has it.
Path real_runtime(const std::string& soname);

}  // namespace opsweep
