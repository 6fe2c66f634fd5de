// Answers "is it my kernel or my machine?".
#pragma once

#include "harness/doctor/check.hpp"
#include "harness/execute/kernel_filter.hpp"

namespace opsweep::doctor {

struct Request {
  std::string program;  // how to call opsweep, for the commands in fixes
  std::string device = "auto";
  std::vector<std::string> impls;
  std::vector<std::string> flags;
  std::vector<int> architectures;  // of GPUs that are not here
  KernelFilter filter;
};

// One plugin to look at.
struct PluginFile {
  std::string file;  // a .cu file or a built plugin
  std::string label;
  bool is_built_in = false;
};

// Runs every check that no earlier problem rules out, and passes each to `report` as it finishes.
// Throws BadInput for a wrong call, or a .cu file that does not compile.
void examine(const Request& request, const std::function<void(const Check&)>& report);

}  // namespace opsweep::doctor
