// All work reaches the device through a stream.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>

#include "simulator/machine/finding.hpp"

namespace opsweep::sim {

struct Stream {
  unsigned flags = 0;
  int priority = 0;
};

struct Event {
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> reached{};
};

// Work runs as it is submitted, which is one of the orders that CUDA allows. A fault drops all
// later work, and becomes the device's lasting error at the next synchronisation.
class Streams {
 public:
  // Owns all that it needs, and may throw Fault.
  using Work = std::function<void()>;

  explicit Streams(FindingSink& sink) : sink_(sink) {}

  cudaStream_t create_stream(const Stream& stream);
  cudaEvent_t create_event(const Event& event);
  // Null for a handle that is not valid. The default streams always are.
  const Stream* find(cudaStream_t stream) const;
  Event* find(cudaEvent_t event);
  bool destroy(cudaStream_t stream) { return streams_.erase(stream) != 0; }
  bool destroy(cudaEvent_t event) { return events_.erase(event) != 0; }

  cudaError_t submit(cudaStream_t stream, const Work& work);
  cudaError_t synchronise();
  cudaError_t synchronise(cudaStream_t stream);
  cudaError_t lasting_error() const { return lasting_; }
  void reset();

 private:
  FindingSink& sink_;
  std::map<cudaStream_t, Stream> streams_;
  std::map<cudaEvent_t, Event> events_;
  uintptr_t last_handle_ = 0x1000;  // past cudaStreamLegacy and cudaStreamPerThread
  cudaError_t pending_ = cudaSuccess;
  cudaError_t lasting_ = cudaSuccess;
};

}  // namespace opsweep::sim
