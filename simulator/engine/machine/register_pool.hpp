#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "simulator/engine/machine/program.hpp"

namespace opsweep::sim {

// The register files of one program, kept between launches with their constants in place. A warp
// holds one only while it lives, so a kernel without barriers runs in a single, cached file.
class RegisterPool {
 public:
  explicit RegisterPool(const Program& program) : program_(program) {}

  // Forgets which files are in use, and that any has had the preamble run in it.
  void start_launch();
  // A file that this launch has used and released, so its preamble has run; or null.
  std::byte* reuse();
  // A file that this launch has not used yet.
  std::byte* acquire();
  void release(std::byte* file) { released_.push_back(file); }

 private:
  struct alignas(64) Row {
    std::array<std::byte, wide_row_bytes> bytes;
  };

  const Program& program_;
  std::vector<std::vector<Row>> files_;
  size_t acquired_ = 0;
  std::vector<std::byte*> released_;
};

}  // namespace opsweep::sim
