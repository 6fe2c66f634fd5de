// One item of work on a stream.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <span>

#include "simulator/engine/machine/observer.hpp"

namespace opsweep::sim {

// It owns all that it needs, and a graph runs copies of it.
struct Task {
  enum class Kind : uint8_t {
    transfer,
    kernel,
    dependent_kernel,  // it may start before the kernel ahead of it has finished
    host_function,
    bookkeeping,  // an allocation or a time stamp, which does not keep two kernels apart
  };
  // It may throw Fault. A kernel shows itself to the observers.
  using Work = std::function<void(std::span<Observer* const>)>;
  // It touches no device memory, and is passed any earlier fault's error.
  using Callback = std::function<void(cudaError_t)>;

  bool is_kernel() const { return kind == Kind::kernel || kind == Kind::dependent_kernel; }

  Kind kind = Kind::transfer;
  Work work{};  // exactly one of `work` and `callback` is set
  Callback callback{};
};

}  // namespace opsweep::sim
