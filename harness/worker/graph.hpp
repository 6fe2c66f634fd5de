#pragma once

#include <functional>

#include "harness/worker/runtime.hpp"

namespace opsweep::worker {

// Owns the executable graph of one capture.
class Graph {
 public:
  explicit Graph(const Runtime& runtime) : runtime_(runtime) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Captures what `submit` puts on the stream. It gives the first error, its own or that of
  // `submit`.
  cudaError_t capture(cudaStream_t stream, const std::function<cudaError_t()>& submit);

  cudaError_t launch(cudaStream_t stream) const {
    return runtime_.launch_graph(executable_, stream);
  }

 private:
  const Runtime& runtime_;
  cudaGraphExec_t executable_ = nullptr;
};

// While one exists, this thread may call cudaMalloc during a capture.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Runtime& runtime) : runtime_(runtime) {
    runtime_.swap_capture_mode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { runtime_.swap_capture_mode(&mode_); }

 private:
  const Runtime& runtime_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace opsweep::worker
