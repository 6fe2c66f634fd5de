// What is said of the approximate instructions that the simulator reports.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace opsweep {

// Those that may be out by thousands of ULP. The rest are out by one or two.
inline std::vector<std::string> coarse_instructions(const std::set<std::string>& approximate) {
  std::vector<std::string> coarse;
  for (const std::string& opcode : approximate) {
    if (opcode.starts_with("tanh.") || opcode.starts_with("sin.") || opcode.starts_with("cos.") ||
        opcode.starts_with("lg2."))
      coarse.push_back(opcode);
  }
  return coarse;
}

}  // namespace opsweep
