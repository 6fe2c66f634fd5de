// Streams and events.
#include "simulator/cudart/device.hpp"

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
    if (stream == nullptr || flags > cudaStreamNonBlocking) return cudaErrorInvalidValue;
    const StreamKind kind = flags != 0 ? StreamKind::non_blocking : StreamKind::blocking;
    return set_output(stream, device.streams.create_stream(kind, priority));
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

// Queued work runs only at a synchronisation, so a host that polls would never see it finish.
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return handle_call(stream, [&](Streams&, const Stream& found) {
    return set_output(
        flags, found.kind == StreamKind::non_blocking ? cudaStreamNonBlocking : cudaStreamDefault);
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return handle_call(
      stream, [&](Streams&, const Stream& found) { return set_output(priority, found.priority); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return handle_call(stream, [&](Streams&, const Stream&) {
    return set_output(status, cudaStreamCaptureStatusNone);
  });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return handle_call(
      stream, [&](Streams&, const Stream& found) { return set_output(id, found.epoch.stream); });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* number) {
  return handle_call(stream,
                     [&](Streams&, const Stream&) { return set_output(number, current_device()); });
}

// The other outputs are set only during a capture.
#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long*, cudaGraph_t*, const cudaGraphNode_t**,
                                     const cudaGraphEdgeData**, size_t*) {
  return cudaStreamIsCapturing(stream, status);
}
OPSWEEP_PER_THREAD(cudaStreamGetCaptureInfo, _ptsz);
#else
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long*, cudaGraph_t*, const cudaGraphNode_t**,
                                        size_t*) {
  return cudaStreamIsCapturing(stream, status);
}
OPSWEEP_PER_THREAD(cudaStreamGetCaptureInfo_v2, _ptsz);
#endif

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  if (mode == nullptr) return last_error() = cudaErrorInvalidValue;
  std::swap(*mode, current);
  return cudaSuccess;
}

// A stream's attributes are hints about caches and waiting.
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID /*attribute*/,
                                   const cudaStreamAttrValue* /*value*/) {
  return handle_call(stream, [](Streams&, const Stream&) { return cudaSuccess; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return handle_call(
      event, [&](Streams& streams, const Event& found) { return streams.wait_for(found, stream); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* context) {
  return api_call([&](Device& device) {
    if (function == nullptr) return cudaErrorInvalidValue;
    return device.streams.submit_callback(stream, [=](cudaError_t error) {
      if (error == cudaSuccess) function(context);
    });
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* context,
                                  unsigned flags) {
  return api_call([&](Device& device) {
    if (function == nullptr || flags != 0) return cudaErrorInvalidValue;
    return device.streams.submit_callback(
        stream, [=](cudaError_t error) { function(stream, error, context); });
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api_call(
      [&](Device& device) { return set_output(event, device.streams.create_event(flags)); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return handle_call(event,
                     [&](Streams& streams, Event& found) { return streams.record(found, stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return handle_call(
      event, [](Streams& streams, const Event& found) { return streams.synchronise(found); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return handle_call(start, [&](Streams& streams, const Event& first) {
    const Event* second = streams.find(end);
    if (second == nullptr || !first.reached || !second->reached ||
        ((first.flags | second->flags) & cudaEventDisableTiming) != 0) {
      return cudaErrorInvalidResourceHandle;
    }
    const Event::Time& from = *first.reached;
    const Event::Time& to = *second->reached;
    if (!from || !to) return cudaErrorNotReady;
    return set_output(milliseconds, std::chrono::duration<float, std::milli>(*to - *from).count());
  });
}

#if CUDART_VERSION < 13000
cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}
#endif

OPSWEEP_PER_THREAD(cudaStreamGetId, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamGetDevice, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamSetAttribute, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamAddCallback, _ptsz);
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
