// Runs PTX that a test writes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/simulator/support/simulator.hpp"

// A kernel `k(pointer)` around `body`, which finds these registers:
//   %base  the pointer       %t     %tid.x         %mine  %base + 32 * the global thread index
//   %r0-7 (32 bits)   %h0-7 (16 bits)   %x0-7 (64 bits)   %p0-3
std::string kernel_text(const std::string& body, const std::string& declarations = "");

class PtxKernel {
 public:
  explicit PtxKernel(const std::string& body, const std::string& declarations = "")
      : PtxKernel(Module{kernel_text(body, declarations)}) {}
  struct Module {
    std::string text;
  };
  explicit PtxKernel(Module module);

  const void* function() const { return text_; }
  cudaError_t launch(const void* pointer, dim3 block = 1, dim3 grid = 1,
                     size_t shared_bytes = 0) const;
  // Launches and synchronises.
  cudaError_t run(const void* pointer, dim3 block = 1, dim3 grid = 1,
                  size_t shared_bytes = 0) const;

 private:
  const std::string* text_;
};

using Operands = std::array<uint64_t, 3>;

// Computes one result for each set of operands, a thread for each, in the current Case. `body` may
// use a, b, c and d with the suffix 16, 32 or 64, as in "add.f32 d32, a32, b32;". It writes one d.
class Evaluator {
 public:
  explicit Evaluator(const std::string& body, const std::string& declarations = "");
  std::vector<uint64_t> operator()(const std::vector<Operands>& operands) const;

 private:
  PtxKernel kernel_;
};

// In a Case of its own. Throws on a fault.
uint64_t evaluate(const std::string& body, const Operands& operands = {});
// What each of `threads` threads of one block leaves in d32.
std::vector<uint64_t> evaluate_block(const std::string& body, size_t threads,
                                     const std::string& declarations = "");
