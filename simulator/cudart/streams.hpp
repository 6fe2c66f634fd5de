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
  bool epoch_is_over = true;  // something may wait for it, so further work is in the next
  StreamClock clock{};
};

struct Event {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  unsigned flags = 0;
  StreamClock clock{};
  std::shared_ptr<Time> reached{};  // null until recorded, and empty until the record has run
};

// While one lives, stream 0 is this host thread's own default stream and not the legacy one.
class PerThreadDefault {
 public:
  PerThreadDefault();
  PerThreadDefault(const PerThreadDefault&) = delete;
  PerThreadDefault& operator=(const PerThreadDefault&) = delete;
  ~PerThreadDefault();
};

// Work waits in one queue, and runs in submission order at the next synchronisation of any kind.
// CUDA allows that order, and it is as late as possible, so a host that does not wait sees stale
// memory. A fault drops all later work, and becomes the device's lasting error once it is waited
// for. The checker is told what CUDA promises about order, which is far less.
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

  cudaError_t submit(cudaStream_t stream, Work work);
  // For the host's work, which touches no device memory, and is told of a fault before it.
  cudaError_t submit_callback(cudaStream_t stream, Callback callback);
  cudaError_t record(Event& event, cudaStream_t stream);
  cudaError_t wait_for(const Event& event, cudaStream_t stream);

  cudaError_t synchronise();
  cudaError_t synchronise(cudaStream_t stream);
  cudaError_t synchronise(const Event& event);
  // Runs the queue, and promises the host nothing.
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
    Work work{};  // or else
    Callback callback{};
    bool may_be_raced = false;
  };

  Stream new_stream(StreamKind kind, int priority = 0) {
    return {kind, priority, {++streams_made_, 0}};
  }
  StreamPosition advance(Stream& stream);
  const StreamClock& close_epoch(Stream& stream);
  cudaError_t enqueue(cudaStream_t stream, Queued queued);
  // `waited` is what all work yet to be submitted will come after; none stands for everything.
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
