// All work reaches the device through a stream.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <thread>

#include "simulator/engine/checkers/wrong_stream.hpp"

namespace opsweep::sim {

cudaError_t error_for(Status status);

struct Stream {
  StreamKind kind = StreamKind::legacy;
  int priority = 0;
  Epoch epoch{};
  bool epoch_is_over = true;  // it may have been waited for, so new work starts a new epoch
  StreamClock clock{};
};

struct Event {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  unsigned flags = 0;
  StreamClock clock{};
  std::shared_ptr<Time> reached{};  // null until recorded, and empty until the record has run
};

// While one exists, stream 0 means the host thread's per-thread stream, not the legacy stream.
class PerThreadDefault {
 public:
  PerThreadDefault();
  PerThreadDefault(const PerThreadDefault&) = delete;
  PerThreadDefault& operator=(const PerThreadDefault&) = delete;
  ~PerThreadDefault();
};

// Work waits in one queue, and runs in submission order at the next synchronisation of any kind.
// That is as late as CUDA allows, so a host that does not wait sees stale memory. A fault drops all
// later work, and becomes the device's sticky error once it is waited for. The checker is told only
// the order that CUDA guarantees, which is much weaker than submission order.
class Streams {
 public:
  // Owns all that it needs, and may throw Fault.
  using Work = std::function<void()>;
  using Callback = std::function<void(cudaError_t)>;

  Streams(FindingSink& sink, StreamChecker& checker) : sink_(sink), checker_(checker) {}

  cudaStream_t create_stream(StreamKind kind, int priority);
  cudaEvent_t create_event(unsigned flags);
  // Null for a handle that is not valid. The default streams always are.
  Stream* find(cudaStream_t stream);
  Event* find(cudaEvent_t event);
  bool destroy(cudaStream_t stream) { return streams_.erase(stream) != 0; }
  bool destroy(cudaEvent_t event) { return events_.erase(event) != 0; }

  cudaError_t submit(cudaStream_t stream, Work work) {
    return enqueue(stream, {{}, std::move(work)});
  }
  // For a host function. It touches no device memory, and is passed any earlier fault's error.
  cudaError_t submit_callback(cudaStream_t stream, Callback callback) {
    return enqueue(stream, {{}, {}, std::move(callback)});
  }
  cudaError_t record(Event& event, cudaStream_t stream);
  cudaError_t wait_for(const Event& event, cudaStream_t stream);

  cudaError_t synchronise();
  cudaError_t synchronise(cudaStream_t stream);
  cudaError_t synchronise(const Event& event);
  // Runs the queue, without counting as a synchronisation for the stream checker.
  void flush() { run_queue(StreamClock{}); }
  bool is_idle() const { return queue_.empty(); }

  // Both run the queue.
  void begin_case(cudaStream_t stream);
  void end_case();

  cudaError_t sticky_error() const { return sticky_; }
  void reset();

 private:
  struct Queued {
    StreamPosition position;
    Work work{};  // exactly one of `work` and `callback` is set
    Callback callback{};
    bool may_be_raced = false;
  };

  Stream new_stream(StreamKind kind, int priority = 0) {
    return {kind, priority, {++streams_made_, 0}};
  }
  StreamPosition advance(Stream& stream);
  const StreamClock& close_epoch(Stream& stream);
  cudaError_t enqueue(cudaStream_t stream, Queued queued);
  // All future submissions are ordered after `waited`. An empty optional means after everything.
  void run_queue(std::optional<StreamClock> waited);
  void run(const Queued& queued);
  cudaError_t wait(const StreamClock& clock);

  FindingSink& sink_;
  StreamChecker& checker_;
  uint64_t streams_made_ = 0;
  Stream legacy_ = new_stream(StreamKind::legacy);
  std::map<std::thread::id, Stream> per_thread_;
  std::map<cudaStream_t, Stream> streams_;
  std::map<cudaEvent_t, Event> events_;
  StreamClock blocking_work_;       // of every blocking stream, destroyed ones too
  cudaStream_t callers_ = nullptr;  // the stream that the launcher was given
  std::deque<Queued> queue_;
  uintptr_t last_handle_ = 0x1000;  // past cudaStreamLegacy and cudaStreamPerThread
  cudaError_t pending_ = cudaSuccess;
  cudaError_t sticky_ = cudaSuccess;
};

}  // namespace opsweep::sim
