// Finds things in PTX text without parsing function bodies, most of which never run.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "simulator/engine/ptx/syntax.hpp"

namespace opsweep::sim {

// Cuts concatenated PTX files apart at their .version lines.
std::vector<std::string_view> split_modules(std::string_view text);

// The sorted names of a module's kernels. Much cheaper than index_module().
std::vector<std::string_view> kernel_names(std::string_view module);

struct FunctionText {
  std::string_view name;
  std::string_view text;  // from ".entry" or ".func" to the closing brace
  bool is_kernel = false;
};

struct ModuleIndex {
  std::vector<FunctionText> functions;  // those with a body
  std::map<std::string_view, uint32_t> function_numbers;
  std::map<std::string_view, Variable> variables;
  FileTable files;
  std::string_view version;      // "8.4"
  std::string_view target_name;  // "sm_90a"
  int target = 0;                // 90 for sm_90a
};

// Throws Unsimulated where the text between the functions is malformed.
ModuleIndex index_module(std::string_view module);

}  // namespace opsweep::sim
