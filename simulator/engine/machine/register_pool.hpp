#pragma once

#include <algorithm>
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
  void start_launch() {
    acquired_ = 0;
    released_.clear();
  }
  // A file that this launch has used and released, so its preamble has run; or null.
  std::byte* reuse() {
    if (released_.empty()) return nullptr;
    std::byte* file = released_.back();
    released_.pop_back();
    return file;
  }
  // A file that this launch has not used yet.
  std::byte* acquire() {
    if (++acquired_ <= files_.size())
      return reinterpret_cast<std::byte*>(files_[acquired_ - 1].data());
    auto& rows = files_.emplace_back(program_.register_bytes / wide_row_bytes + 1);
    auto* file = reinterpret_cast<std::byte*>(rows.data());
    for (const Constant& constant : program_.constants) {
      if (constant.wide) {
        std::fill_n(reinterpret_cast<uint64_t*>(file + constant.slot), warp_size, constant.value);
      } else {
        std::fill_n(reinterpret_cast<uint32_t*>(file + constant.slot), warp_size, constant.value);
      }
    }
    return file;
  }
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
