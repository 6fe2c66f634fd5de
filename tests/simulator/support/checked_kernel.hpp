// Runs a kernel that a test writes under many schedules, to see what the checkers say of it.
#pragma once

#include <set>

#include "tests/simulator/support/ptx.hpp"

// `body` is that of kernel_text(), and may use these too:
//   %base  output y, 16,384 words of zeros     %b     %ctaid.x      %first  whether %t is 0
//   s      1,024 words of shared memory        %own   the address of word %t of s
struct CheckedKernel {
  std::string body;
  unsigned threads = 64;
  unsigned blocks = 1;
};

struct Outcome {
  std::vector<Report> faults;
  std::vector<uint32_t> output;  // empty where a fault stopped the launch
};

Outcome run_checked(const CheckedKernel& kernel, uint64_t schedule = 0, int garbage = 0);

// The kinds of the faults of each of 13 schedules, joined by "+"; "" stands for a clean run.
using Verdicts = std::set<std::string>;
Verdicts verdicts(const CheckedKernel& kernel);

inline const Verdicts clean{""};
