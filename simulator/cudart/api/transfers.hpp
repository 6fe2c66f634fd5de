// The general 2D copy and fill, which implement every cudaMemcpy and cudaMemset variant.
#pragma once

#include <string_view>

#include "simulator/cudart/device.hpp"

namespace opsweep::sim {

struct PitchedPointer {
  const void* pointer;
  size_t pitch = 0;
};

struct Extent {
  size_t width;  // in bytes
  size_t height = 1;
};

struct Submission {
  cudaStream_t stream;
  bool is_synchronous = false;  // not an Async call; whether the host waits depends on the memory
};

// `call` names the API function in findings, and must be a string literal.
cudaError_t copy(std::string_view call, PitchedPointer to, PitchedPointer from, Extent extent,
                 cudaMemcpyKind kind, Submission submission);
cudaError_t fill(std::string_view call, PitchedPointer to, int value, Extent extent,
                 Submission submission);

}  // namespace opsweep::sim
