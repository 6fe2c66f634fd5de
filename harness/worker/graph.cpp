#include "harness/worker/graph.hpp"

namespace opsweep::worker {

Graph::~Graph() {
  if (executable_ != nullptr) runtime_.destroy_executable(executable_);
}

// The global mode is the strictest, and PyTorch's default.
cudaError_t Graph::capture(cudaStream_t stream, const std::function<cudaError_t()>& submit) {
  runtime_.check(runtime_.begin_capture(stream, cudaStreamCaptureModeGlobal),
                 "cudaStreamBeginCapture");
  cudaError_t error = submit();
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = runtime_.end_capture(stream, &graph);
  if (error == cudaSuccess) error = ended;
  if (error == cudaSuccess) error = runtime_.instantiate(&executable_, graph, 0);
  if (graph != nullptr) runtime_.destroy_graph(graph);
  return error;
}

}  // namespace opsweep::worker
