// Streams and events.
#include "simulator/runtime/device.hpp"

using namespace opsweep::sim;

namespace {

// An API call about the stream or event that `handle` stands for.
template <class Handle, class Body>
cudaError_t handle_call(Handle handle, const Body& body) {
  return api_call([&](Device& device) {
    auto* object = device.streams.find(handle);
    return object == nullptr ? cudaErrorInvalidResourceHandle : body(device.streams, *object);
  });
}

template <class Handle>
cudaError_t destroy(Handle handle) {
  return api_call([&](Device& device) {
    return device.streams.destroy(handle) ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return api_call([&](Device& device) {
    return flags > cudaStreamNonBlocking
               ? cudaErrorInvalidValue
               : give(stream, device.streams.create_stream({flags, priority}));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api_call([&](Device& device) { return device.streams.synchronise(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return handle_call(stream,
                     [&](Streams&, const Stream& found) { return give(flags, found.flags); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return handle_call(stream,
                     [&](Streams&, const Stream& found) { return give(priority, found.priority); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return handle_call(
      stream, [&](Streams&, const Stream&) { return give(status, cudaStreamCaptureStatusNone); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  // The work before the event has already run.
  return handle_call(event,
                     [&](Streams& streams, const Event&) { return streams.submit(stream, [] {}); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* context) {
  return api_call(
      [&](Device& device) { return device.streams.submit(stream, [=] { function(context); }); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api_call(
      [&](Device& device) { return give(event, device.streams.create_event({flags})); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return handle_call(event, [&](Streams& streams, Event& found) {
    return streams.submit(stream, [&found] { found.reached = std::chrono::steady_clock::now(); });
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return handle_call(event, [](Streams& streams, const Event&) { return streams.synchronise(); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return handle_call(start, [&](Streams& streams, const Event& first) {
    const Event* second = streams.find(end);
    if (second == nullptr || !first.reached || !second->reached ||
        ((first.flags | second->flags) & cudaEventDisableTiming) != 0) {
      return cudaErrorInvalidResourceHandle;
    }
    return give(
        milliseconds,
        std::chrono::duration<float, std::milli>(*second->reached - *first.reached).count());
  });
}

OPSWEEP_PER_THREAD(cudaStreamSynchronize, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamQuery, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamGetFlags, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamGetPriority, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamIsCapturing, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamWaitEvent, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchHostFunc, _ptsz);
OPSWEEP_PER_THREAD(cudaEventRecord, _ptsz);
OPSWEEP_PER_THREAD(cudaEventRecordWithFlags, _ptsz);
}
