// The one copy and the one fill that all of CUDA's come down to.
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
  bool is_synchronous = false;  // by its name; what the host waits for depends on the memory too
};

// `call` is a literal, for findings.
cudaError_t copy(std::string_view call, PitchedPointer to, PitchedPointer from, Extent extent,
                 cudaMemcpyKind kind, Submission submission);
cudaError_t fill(std::string_view call, PitchedPointer to, int value, Extent extent,
                 Submission submission);

}  // namespace opsweep::sim
