// A probe is a few PTX instructions, run by 128 threads on three operands each.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

using Words = std::vector<std::uint64_t>;

inline constexpr int probe_threads = 128;

// How far the simulator may differ from hardware. With no tolerance it must give the same bits.
struct Tolerance {
  double relative = 0;  // both apply to an f32 result
  double absolute = 0;
  bool any_f64_nan = false;
};

struct Probe {
  std::string operands;  // a name in operand_tables()
  Tolerance tolerance;
  void (*kernel)(const std::uint64_t* operands, std::uint64_t* results);
};

// Keyed by their PTX text.
std::map<std::string, Probe>& probes();

// Each has a, b and c for one thread after another.
std::map<std::string, Words> operand_tables();
