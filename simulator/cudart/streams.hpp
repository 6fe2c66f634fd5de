// All work reaches the device through a stream.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "simulator/cudart/graph.hpp"
#include "simulator/engine/checkers/dependent_launch.hpp"
#include "simulator/engine/checkers/wrong_stream.hpp"
#include "simulator/engine/engine.hpp"

namespace opsweep::sim {

cudaError_t error_for(Status status);

// What a kernel hands on to a dependent launch that follows it in its stream.
struct Handover {
  Epoch epoch;          // of the kernel
  bool is_last = true;  // in its stream, so a dependent may yet follow
  bool has_dependent = false;
  RunningKernels running{};  // once the kernel has run
};

struct Stream {
  StreamKind kind = StreamKind::legacy;
  int priority = 0;
  Epoch epoch{};
  bool epoch_is_over = true;  // it may have been waited for, so new work starts a new epoch
  StreamClock clock{};
  std::shared_ptr<Handover> last_kernel{};  // null once later work must wait for its end
  std::shared_ptr<Capture> capture{};       // while it is being captured
  size_t branch = 0;                        // in that capture

  void close_handover() {
    if (last_kernel) std::exchange(last_kernel, nullptr)->is_last = false;
  }
  // For work that the stream's next task waits for by some other way than the stream's own order.
  void close_handover(const StreamClock& waited) {
    if (last_kernel && waited.covers(last_kernel->epoch)) close_handover();
  }
};

struct Event {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  unsigned flags = 0;
  StreamClock clock{};
  std::shared_ptr<Time> reached{};     // null until recorded, and empty until the record has run
  std::shared_ptr<Capture> capture{};  // if it was last recorded in one
  size_t step = 0;                     // in that capture
};

// An instantiated graph.
struct Executable {
  std::shared_ptr<const Graph> graph;
  unsigned long long flags = 0;
  std::vector<Stream> branches{};  // but for the origin, which is the stream that it is launched on
  StreamClock last_launch{};
};

// While one exists, stream 0 means the host thread's per-thread stream, not the legacy stream.
class PerThreadDefault {
 public:
  PerThreadDefault();
  PerThreadDefault(const PerThreadDefault&) = delete;
  PerThreadDefault& operator=(const PerThreadDefault&) = delete;
  ~PerThreadDefault();
};

// The calling host thread's, for cudaThreadExchangeStreamCaptureMode.
cudaStreamCaptureMode& thread_capture_mode();

// Work waits in one queue, and runs in submission order at the next synchronisation of any kind.
// That is as late as CUDA allows, so a host that does not wait sees stale memory. A fault drops all
// later work, and becomes the device's sticky error once it is waited for. The checkers are told
// only the order that CUDA guarantees, which is much weaker than submission order.
class Streams {
 public:
  Streams(Engine& engine, StreamChecker& checker) : engine_(engine), checker_(checker) {}

  cudaStream_t create_stream(StreamKind kind, int priority);
  cudaEvent_t create_event(unsigned flags);
  // Null for a handle that is not valid. The default streams always are.
  Stream* find(cudaStream_t stream);
  Event* find(cudaEvent_t event);
  bool destroy(cudaStream_t stream);
  bool destroy(cudaEvent_t event) { return events_.erase(event) != 0; }

  // These add to the stream's capture, if it has one.
  cudaError_t submit(cudaStream_t stream, Task task);
  cudaError_t record(Event& event, cudaStream_t stream);
  cudaError_t wait_for(const Event& event, cudaStream_t stream);

  // `call` is the API function, for a finding about a capture.
  cudaError_t synchronise();
  cudaError_t synchronise(cudaStream_t stream, std::string_view call);
  cudaError_t synchronise(const Event& event, std::string_view call);
  // Runs the queue, without counting as a synchronisation for the stream checker.
  void flush() { run_queue(StreamClock{}); }
  bool is_idle() const { return queue_.empty(); }

  // Both run the queue.
  void begin_case(cudaStream_t stream);
  void end_case();

  cudaError_t sticky_error() const { return sticky_; }
  void clear_error() { pending_ = sticky_ = cudaSuccess; }
  void reset();

  // The rest are in streams_capture.cpp.
  cudaError_t begin_capture(Stream& stream, cudaStreamCaptureMode mode);
  cudaError_t end_capture(Stream& stream, Graph& graph);
  cudaError_t launch(Executable& executable, cudaStream_t stream);
  // Null unless the stream is valid, and is being captured.
  Capture* capture_of(cudaStream_t stream);
  // A capture that leaves this stream unusable, as that of a blocking stream does the legacy
  // stream.
  Capture* capture_blocking(const Stream& stream);

  // Each gives cudaSuccess, or else invalidates a capture that forbids the call and reports why.
  cudaError_t forbid_on(const Stream& stream, std::string_view call);
  cudaError_t forbid_in_any_capture(std::string_view call);
  // For a "potentially unsafe" call, which the relaxed mode allows.
  cudaError_t forbid_if_unsafe(std::string_view call);

 private:
  struct Queued {
    StreamPosition position;
    Task task;
    std::shared_ptr<Handover> from{};  // of a dependent launch
    std::shared_ptr<Handover> to{};
    bool may_be_raced = false;
  };

  Stream new_stream(StreamKind kind, int priority = 0) {
    return {kind, priority, {++streams_made_, 0}};
  }
  template <class Visit>
  void for_each_stream(const Visit& visit) {
    visit(legacy_);
    for (auto& [thread, stream] : per_thread_) visit(stream);
    for (auto& [handle, stream] : streams_) visit(stream);
  }
  StreamPosition advance(Stream& stream);
  const StreamClock& close_epoch(Stream& stream);
  void enqueue(Stream& stream, Task task);
  void order_after(Stream& stream, const StreamClock& clock);
  // All future submissions are ordered after `waited`. An empty optional means after everything.
  void run_queue(std::optional<StreamClock> waited);
  void run(const Queued& queued);
  void run_work(const Queued& queued);
  cudaError_t wait(const StreamClock& clock);

  // Why the stream can take no more work, or cudaSuccess.
  cudaError_t capture_error(const Stream& stream);
  void close_capture(Capture& capture);
  cudaError_t wait_in_capture(const Event& event, Stream& stream);
  cudaError_t invalidate(Capture& capture, cudaError_t error, std::string_view why);

  Engine& engine_;
  StreamChecker& checker_;
  uint64_t streams_made_ = 0;
  Stream legacy_ = new_stream(StreamKind::legacy);
  std::map<std::thread::id, Stream> per_thread_;
  std::map<cudaStream_t, Stream> streams_;
  std::map<cudaEvent_t, Event> events_;
  std::vector<std::shared_ptr<Capture>> captures_;  // that have not ended
  StreamClock blocking_work_;                       // of every blocking stream, destroyed ones too
  cudaStream_t callers_ = nullptr;                  // the stream that the launcher was given
  std::deque<Queued> queue_;
  uintptr_t last_handle_ = 0x1000;  // past cudaStreamLegacy and cudaStreamPerThread
  cudaError_t pending_ = cudaSuccess;
  cudaError_t sticky_ = cudaSuccess;
};

}  // namespace opsweep::sim
