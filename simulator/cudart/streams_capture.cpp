// Stream capture, by the rules in the runtime manual, and the launch of what was captured.
#include <fmt/core.h>

#include "simulator/cudart/streams.hpp"

namespace opsweep::sim {

cudaStreamCaptureMode& thread_capture_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

cudaError_t Streams::begin_capture(Stream& stream, cudaStreamCaptureMode mode) {
  const auto refuse = [&](cudaError_t error, const char* given) {
    engine_.report(
        {FindingKind::launch_error, fmt::format("cudaStreamBeginCapture was given {}", given)});
    return error;
  };
  if (stream.kind == StreamKind::legacy)
    return refuse(cudaErrorStreamCaptureUnsupported,
                  "the default stream, which cannot be captured");
  if (stream.capture)
    return refuse(cudaErrorIllegalState, "a stream that is being captured already");
  stream.capture = captures_.emplace_back(std::make_shared<Capture>(++last_handle_, mode));
  stream.branch = 0;
  return cudaSuccess;
}

cudaError_t Streams::end_capture(Stream& stream, Graph& graph) {
  const std::shared_ptr<Capture> capture = stream.capture;
  if (!capture) return cudaErrorIllegalState;
  if (stream.branch != 0) {
    return invalidate(*capture, cudaErrorStreamCaptureUnmatched,
                      "cudaStreamEndCapture was given another stream than the one that began it");
  }
  if (capture->mode != cudaStreamCaptureModeRelaxed &&
      capture->thread != std::this_thread::get_id()) {
    return invalidate(
        *capture, cudaErrorStreamCaptureWrongThread,
        "cudaStreamEndCapture was called on another thread than the one that began it");
  }
  cudaError_t error = capture_error(stream);
  if (error == cudaSuccess && !capture->is_joined()) {
    error = invalidate(*capture, cudaErrorStreamCaptureUnjoined,
                       "a stream was forked from the captured one and not joined to it again, with "
                       "cudaEventRecord and cudaStreamWaitEvent");
  }
  graph = std::move(capture->graph);
  close_capture(*capture);
  return error;
}

void Streams::close_capture(Capture& capture) {
  capture.state = Capture::State::ended;
  capture.graph = {};  // an event may outlive it, and must not keep its allocations
  for_each_stream([&](Stream& each) {
    if (each.capture.get() == &capture) each.capture = nullptr;
  });
  std::erase_if(captures_, [at = &capture](const auto& each) { return each.get() == at; });
}

cudaError_t Streams::launch(Executable& executable, cudaStream_t stream) {
  Stream* origin = find(stream);
  if (origin == nullptr) return cudaErrorInvalidResourceHandle;
  if (const cudaError_t error = capture_error(*origin)) return error;
  if (origin->capture) throw Unsimulated("cudaGraphLaunch on a stream that is being captured");
  const Graph& graph = *executable.graph;
  std::vector<Stream>& branches = executable.branches;
  while (branches.size() + 1 < graph.branches)
    branches.push_back(new_stream(StreamKind::graph_branch));

  // No kernel overlaps the start or the end of a graph.
  origin->close_handover();
  order_after(*origin, executable.last_launch);
  std::map<size_t, StreamClock> recorded;
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    const auto& [branch, action] = graph.steps[i];
    Stream& own = branch == 0 ? *origin : branches[branch - 1];
    if (const Task* task = std::get_if<Task>(&action)) {
      enqueue(own, *task);
    } else if (const auto* wait = std::get_if<Graph::Wait>(&action)) {
      order_after(own, recorded.at(wait->step));
    } else {
      recorded[i] = close_epoch(own);
    }
  }
  origin->close_handover();
  for (Stream& branch : branches) branch.close_handover();
  executable.last_launch = close_epoch(*origin);
  return cudaSuccess;
}

Capture* Streams::capture_of(cudaStream_t stream) {
  const Stream* found = captures_.empty() ? nullptr : find(stream);
  return found == nullptr ? nullptr : found->capture.get();
}

Capture* Streams::capture_blocking(const Stream& stream) {
  Capture* found = nullptr;
  if (captures_.empty() || stream.kind != StreamKind::legacy) return found;
  for_each_stream([&](const Stream& other) {
    if (other.capture && is_blocking(other.kind)) found = other.capture.get();
  });
  return found;
}

cudaError_t Streams::forbid_on(const Stream& stream, std::string_view call) {
  if (!stream.capture) return capture_error(stream);
  return invalidate(*stream.capture, cudaErrorStreamCaptureUnsupported,
                    fmt::format("{} was called on the captured stream", call));
}

cudaError_t Streams::forbid_in_any_capture(std::string_view call) {
  cudaError_t error = cudaSuccess;
  for (const auto& capture : captures_) {
    error = invalidate(*capture, cudaErrorStreamCaptureUnsupported,
                       fmt::format("{} was called during the capture", call));
  }
  return error;
}

cudaError_t Streams::forbid_if_unsafe(std::string_view call) {
  const cudaStreamCaptureMode own = thread_capture_mode();
  cudaError_t error = cudaSuccess;
  for (const auto& capture : captures_) {
    if (own == cudaStreamCaptureModeRelaxed || capture->mode == cudaStreamCaptureModeRelaxed)
      continue;
    const bool is_global =
        own == cudaStreamCaptureModeGlobal && capture->mode == cudaStreamCaptureModeGlobal;
    if (is_global || capture->thread == std::this_thread::get_id()) {
      error = invalidate(
          *capture, cudaErrorStreamCaptureUnsupported,
          fmt::format("{} was called during the capture, and no replay would repeat it", call));
    }
  }
  return error;
}

cudaError_t Streams::capture_error(const Stream& stream) {
  if (Capture* capture = capture_blocking(stream)) {
    return invalidate(*capture, cudaErrorStreamCaptureImplicit,
                      "the default stream was used, which would wait for the captured one");
  }
  const bool is_spoilt = stream.capture && stream.capture->state == Capture::State::invalidated;
  return is_spoilt ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

// A stream that waits for a captured event joins the capture, as a new branch.
cudaError_t Streams::wait_in_capture(const Event& event, Stream& stream) {
  if (!event.capture) {
    if (!event.reached) return cudaSuccess;
    return invalidate(*stream.capture, cudaErrorStreamCaptureIsolation,
                      "the captured stream waited for an event from outside the capture");
  }
  Capture& capture = *event.capture;
  if (capture.state == Capture::State::invalidated) return cudaErrorStreamCaptureInvalidated;
  if (capture.state == Capture::State::ended) {
    return invalidate(stream.capture ? *stream.capture : capture, cudaErrorCapturedEvent,
                      "a stream waited for an event of a capture that has ended");
  }
  if (stream.kind == StreamKind::legacy) {
    return invalidate(capture, cudaErrorStreamCaptureImplicit,
                      "the default stream waited for an event that was recorded in the capture");
  }
  if (stream.capture && stream.capture != event.capture) {
    capture.state = Capture::State::invalidated;
    return invalidate(*stream.capture, cudaErrorStreamCaptureMerge,
                      "the captured stream waited for an event of another capture");
  }
  if (!stream.capture) {
    stream.capture = event.capture;
    stream.branch = capture.add_branch();
  }
  capture.wait(stream.branch, event.step);
  return cudaSuccess;
}

// Only the first breach is reported, since later calls fail because of it.
cudaError_t Streams::invalidate(Capture& capture, cudaError_t error, std::string_view why) {
  if (capture.state == Capture::State::invalidated) return error;
  engine_.report({FindingKind::launch_error,
                  fmt::format("the work cannot be captured in a CUDA graph: {}", why)});
  if (capture.state == Capture::State::active) capture.state = Capture::State::invalidated;
  return error;
}

}  // namespace opsweep::sim
