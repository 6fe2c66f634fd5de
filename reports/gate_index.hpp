// What some runs hold, by device and kernel. It borrows the runs.
#pragma once

#include "reports/gate.hpp"

namespace opsweep {

// One kernel on one device, over every run that has it.
struct IndexedKernel {
  const KernelResult* kernel = nullptr;  // its fullest check
  const Results* results = nullptr;      // that hold it
  bool swept = false;                    // a sweep took it up, whatever came of that
  bool checked = false;                  // and judged some cases
  std::map<Cause, std::int64_t> causes;  // of its findings, with the cases that showed each
};

using DeviceKernels = std::map<std::string, IndexedKernel>;  // by KernelResult::title
using KernelIndex = std::map<std::string, DeviceKernels>;    // by device_label

KernelIndex index_runs(const std::vector<Run>& runs);

// Whether its cases came from a seed. A replay or a comparison can show a fault, but its few chosen
// cases cannot vouch for a kernel.
bool was_swept(const Results& results, const KernelResult& kernel);

bool has_judged_cases(const KernelResult& kernel);

// Part of a sweep, and not all of it.
bool is_lone_shard(const Results& results);

// "my_mod (mod, f32) on sm_90 " and the rest.
Remark kernel_remark(const std::string& code, const std::string& device, const KernelResult& kernel,
                     const std::string& rest, const std::string& cause = {});

}  // namespace opsweep
