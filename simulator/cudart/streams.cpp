#include "simulator/cudart/streams.hpp"

namespace opsweep::sim {
namespace {

// A driver's queue is finite too. Without a limit, a host that never waits would use up memory.
constexpr size_t queue_limit = 4096;

thread_local int per_thread_scopes = 0;

}  // namespace

cudaError_t error_for(Status status) {
  switch (status) {
    case Status::success: return cudaSuccess;
    case Status::invalid_configuration: return cudaErrorInvalidConfiguration;
    case Status::invalid_value: return cudaErrorInvalidValue;
    case Status::cooperative_too_large: return cudaErrorCooperativeLaunchTooLarge;
    case Status::illegal_address: return cudaErrorIllegalAddress;
    case Status::misaligned_address: return cudaErrorMisalignedAddress;
    case Status::illegal_instruction: return cudaErrorIllegalInstruction;
    case Status::trap: return cudaErrorLaunchFailure;
    case Status::assertion: return cudaErrorAssert;
    case Status::deadlock:
    case Status::timeout: return cudaErrorLaunchTimeout;
    case Status::out_of_memory: return cudaErrorMemoryAllocation;
    case Status::unsimulated: break;
  }
  return cudaErrorNotSupported;
}

PerThreadDefault::PerThreadDefault() { ++per_thread_scopes; }
PerThreadDefault::~PerThreadDefault() { --per_thread_scopes; }

cudaStream_t Streams::create_stream(StreamKind kind, int priority) {
  const auto handle = reinterpret_cast<cudaStream_t>(++last_handle_);
  streams_.emplace(handle, new_stream(kind, priority));
  return handle;
}

cudaEvent_t Streams::create_event(unsigned flags) {
  return events_.emplace(reinterpret_cast<cudaEvent_t>(++last_handle_), Event{flags}).first->first;
}

Stream* Streams::find(cudaStream_t stream) {
  if (stream == nullptr) stream = per_thread_scopes != 0 ? cudaStreamPerThread : cudaStreamLegacy;
  if (stream == cudaStreamLegacy) return &legacy_;
  if (stream == cudaStreamPerThread) {
    const auto [found, is_new] = per_thread_.try_emplace(std::this_thread::get_id());
    if (is_new) found->second = new_stream(StreamKind::per_thread);
    return &found->second;
  }
  const auto found = streams_.find(stream);
  return found == streams_.end() ? nullptr : &found->second;
}

Event* Streams::find(cudaEvent_t event) {
  const auto found = events_.find(event);
  return found == events_.end() ? nullptr : &found->second;
}

cudaError_t Streams::record(Event& event, cudaStream_t stream) {
  Stream* found = find(stream);
  if (found == nullptr) return cudaErrorInvalidResourceHandle;
  event.reached = std::make_shared<Event::Time>();
  submit_callback(stream, [reached = event.reached](cudaError_t) {
    *reached = std::chrono::steady_clock::now();
  });
  event.clock = close_epoch(*found);
  return cudaSuccess;
}

cudaError_t Streams::wait_for(const Event& event, cudaStream_t stream) {
  Stream* found = find(stream);
  if (found == nullptr) return cudaErrorInvalidResourceHandle;
  found->clock.add(event.clock);
  advance(*found);
  return cudaSuccess;
}

cudaError_t Streams::synchronise() {
  run_queue(std::nullopt);
  checker_.forget_all();
  // All work has finished, so reset the clocks. Otherwise they grow with every stream ever made.
  blocking_work_ = legacy_.clock = {};
  for (auto& [thread, stream] : per_thread_) stream.clock = {};
  for (auto& [handle, stream] : streams_) stream.clock = {};
  return sticky_ = pending_;
}

cudaError_t Streams::synchronise(cudaStream_t stream) {
  Stream* found = find(stream);
  return found == nullptr ? cudaErrorInvalidResourceHandle : wait(StreamClock(close_epoch(*found)));
}

cudaError_t Streams::synchronise(const Event& event) { return wait(StreamClock(event.clock)); }

void Streams::begin_case(cudaStream_t stream) {
  run_queue(std::nullopt);
  callers_ = stream;
  StreamChecker::Caller caller;
  if (Stream* own = find(callers_)) {
    // If the caller's stream is blocking, its earlier work counts as on the legacy stream.
    Stream& producer = own->kind == StreamKind::non_blocking ? *own : legacy_;
    close_epoch(producer);
    caller.stream = own->epoch.stream;
    caller.earlier_work = producer.epoch;
  }
  checker_.begin_case(caller);
}

void Streams::end_case() {
  Stream* own = find(std::exchange(callers_, nullptr));
  const bool is_blocking = own == nullptr || own->kind != StreamKind::non_blocking;
  const StreamClock joined = close_epoch(is_blocking ? legacy_ : *own);
  run_queue(joined);
  checker_.end_case(joined);
}

void Streams::reset() {
  synchronise();
  streams_.clear();
  events_.clear();
  pending_ = sticky_ = cudaSuccess;
}

// Whatever is put on the legacy stream waits for all blocking streams, and they wait for it.
StreamPosition Streams::advance(Stream& stream) {
  if (std::exchange(stream.epoch_is_over, false)) ++stream.epoch.number;
  stream.clock.add(stream.epoch);
  if (stream.kind == StreamKind::legacy) {
    stream.clock.add(blocking_work_);
    for (auto& [thread, other] : per_thread_) other.epoch_is_over = true;
    for (auto& [handle, other] : streams_)
      other.epoch_is_over |= other.kind == StreamKind::blocking;
  } else if (stream.kind != StreamKind::non_blocking) {
    stream.clock.add(legacy_.clock);
    legacy_.epoch_is_over = true;
    blocking_work_.add(stream.clock);
  }
  return {stream.kind, stream.epoch, stream.clock};
}

// Returns the work that has finished once the stream reaches this point.
const StreamClock& Streams::close_epoch(Stream& stream) {
  advance(stream);
  stream.epoch_is_over = true;
  return stream.clock;
}

cudaError_t Streams::enqueue(cudaStream_t stream, Queued queued) {
  Stream* found = find(stream);
  if (found == nullptr) return cudaErrorInvalidResourceHandle;
  queued.position = advance(*found);
  queue_.push_back(std::move(queued));
  if (queue_.size() >= queue_limit) flush();
  return cudaSuccess;
}

void Streams::run_queue(std::optional<StreamClock> waited) {
  // If all later work waits for an item, as on a single stream, the checker need not record it.
  for (auto later = queue_.rbegin(); later != queue_.rend(); ++later) {
    if (!later->work) continue;
    later->may_be_raced = waited && !waited->covers(later->position.epoch);
    if (!waited) waited = later->position.after;
    waited->keep_common(later->position.after);
  }
  while (!queue_.empty()) {
    const Queued next = std::move(queue_.front());
    queue_.pop_front();
    run(next);
  }
}

void Streams::run(const Queued& queued) {
  if (queued.callback) return queued.callback(pending_);
  if (pending_ != cudaSuccess) return;
  pending_ = error_for(catch_faults(sink_, "work", [&] {
    checker_.start_work(queued.position, queued.may_be_raced);
    queued.work();
  }));
}

cudaError_t Streams::wait(const StreamClock& clock) {
  run_queue(clock);
  checker_.forget(clock);
  return sticky_ = pending_;
}

}  // namespace opsweep::sim
