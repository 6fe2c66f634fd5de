// Dot products through mma, on an engine of a chosen architecture.
#pragma once

#include <string>
#include <vector>

#include "simulator/engine/machine/architecture.hpp"

// a . b + c, with values that their types hold. Missing factors are zeros.
struct Dot {
  std::vector<float> a;
  std::vector<float> b;
  float c = 0;
};

// One m16n8k16 for each dot product, or one m16n8k8 if `factors` is "tf32".
std::vector<float> run_dots(const opsweep::sim::Architecture& architecture,
                            const std::string& factors, const std::string& accumulator,
                            const std::vector<Dot>& dots);
