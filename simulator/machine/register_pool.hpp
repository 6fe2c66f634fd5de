#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "simulator/machine/program.hpp"

namespace opsweep::sim {

// The register files of one program, kept between launches with their constants in place. A warp
// holds one only while it lives, so a kernel without barriers runs in a single, cached file.
class RegisterPool {
 public:
  explicit RegisterPool(const Program& program) : program_(program) {}

  std::byte* acquire();
  void release(std::byte* file) { idle_.push_back(file); }
  // Takes back the files of warps that a fault stopped.
  void release_all();

 private:
  struct alignas(64) Row {
    std::array<std::byte, wide_row_bytes> bytes;
  };

  const Program& program_;
  std::vector<std::vector<Row>> files_;
  std::vector<std::byte*> idle_;
};

}  // namespace opsweep::sim
