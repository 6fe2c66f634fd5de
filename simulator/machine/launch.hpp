// One run of a kernel over its grid.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "simulator/machine/finding.hpp"
#include "simulator/machine/memory.hpp"
#include "simulator/machine/observer.hpp"
#include "simulator/machine/program.hpp"
#include "simulator/machine/register_pool.hpp"

namespace opsweep::sim {

using Dim3 = std::array<uint32_t, 3>;

// "(3,0,0)"
std::string to_string(const Dim3& index);

inline constexpr unsigned max_block_threads = 1024;
inline constexpr unsigned multiprocessors = 4;

struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  uint64_t dynamic_shared_bytes = 0;

  uint64_t block_threads() const { return uint64_t{block[0]} * block[1] * block[2]; }
};

// What a launch runs in. All of it outlives the launch.
struct Environment {
  const DeviceMemory& memory;
  std::span<Observer* const> observers;
  FindingSink& sink;
  uint64_t step_budget;
};

class Launch {
 public:
  // The shape is within the device's limits, and `parameters` has the program's layout.
  Launch(const Program& program, RegisterPool& registers, const LaunchShape& shape,
         std::span<std::byte> parameters, const Environment& environment);

  // Runs every block, or throws the Fault that stopped one.
  void run();

  const Program& program() const { return program_; }
  RegisterPool& registers() const { return registers_; }
  const LaunchShape& shape() const { return shape_; }
  const Environment& environment() const { return environment_; }
  const std::byte* parameters() const { return parameters_.host; }

  // The span, in any state space, that holds the whole range; or null.
  const Span* find(uint64_t address, uint64_t size) const {
    return address < shared_window ? environment_.memory.find(address, size)
                                   : find_in_windows(address, size);
  }
  std::string describe(uint64_t address) const;

  // True the first time that it is asked about one of the program's remarks.
  bool is_news(size_t remark) { return std::exchange(remarked_[remark], 1) == 0; }

 private:
  const Span* find_in_windows(uint64_t address, uint64_t size) const;
  const Span* nearest(uint64_t address) const;

  const Program& program_;
  RegisterPool& registers_;
  LaunchShape shape_;
  Environment environment_;
  Span parameters_;
  Span dynamic_shared_;
  std::vector<uint8_t> remarked_;
};

}  // namespace opsweep::sim
