// Streams and events.
#include <algorithm>

#include "simulator/cudart/api/attributes.hpp"
#include "simulator/cudart/api/handle_call.hpp"

using namespace opsweep::sim;

namespace {

template <class Handle>
cudaError_t destroy(Handle handle) {
  return api_call([&](Device& device) {
    return device.streams.destroy(handle) ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

int clamped(int priority) { return std::clamp(priority, greatest_priority, 0); }

// The host waits for a stream or an event.
cudaError_t wait_on_host(std::string_view call, cudaStream_t stream) {
  return handle_call(stream, [&](Streams& streams, const Stream& found) {
    cudaError_t error = streams.forbid_on(found, call);
    if (error == cudaSuccess) error = streams.forbid_if_unsafe(call);
    return error != cudaSuccess ? error : streams.synchronise(stream, call);
  });
}

cudaError_t wait_on_host(std::string_view call, cudaEvent_t event) {
  return handle_call(event, [&](Streams& streams, const Event& found) {
    const cudaError_t error = found.capture ? cudaSuccess : streams.forbid_if_unsafe(call);
    return error != cudaSuccess ? error : streams.synchronise(found, call);
  });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return api_call([&](Device& device) {
    if (stream == nullptr || flags > cudaStreamNonBlocking) return cudaErrorInvalidValue;
    const StreamKind kind = flags != 0 ? StreamKind::non_blocking : StreamKind::blocking;
    return set_output(stream, device.streams.create_stream(kind, clamped(priority)));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_on_host("cudaStreamSynchronize", stream);
}

// Queued work runs only at a synchronisation, so a host that polls would never see it finish.
cudaError_t cudaStreamQuery(cudaStream_t stream) { return wait_on_host("cudaStreamQuery", stream); }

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

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return handle_call(
      stream, [&](Streams&, const Stream& found) { return set_output(id, found.epoch.stream); });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* number) {
  return handle_call(stream,
                     [&](Streams&, const Stream&) { return set_output(number, current_device()); });
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID attribute,
                                   const cudaStreamAttrValue* value) {
  return handle_call(stream, [&](Streams&, Stream& found) {
    // The others are for launches alone.
    const bool is_valid =
        is_hint(attribute) || attribute == cudaStreamAttributeSynchronizationPolicy;
    if (value == nullptr || !is_valid) return cudaErrorInvalidValue;
    if (attribute == cudaLaunchAttributePriority) found.priority = clamped(value->priority);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return handle_call(event, [&](Streams& streams, const Event& found) {
    if (flags == cudaEventWaitDefault) return streams.wait_for(found, stream);
    if (flags != cudaEventWaitExternal) return cudaErrorInvalidValue;
    throw Unsimulated("cudaStreamWaitEvent with cudaEventWaitExternal");
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* context) {
  return api_call([&](Device& device) {
    if (function == nullptr) return cudaErrorInvalidValue;
    const auto callback = [=](cudaError_t error) {
      if (error == cudaSuccess) function(context);
    };
    return device.streams.submit(stream, {Task::Kind::host_function, {}, callback});
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* context,
                                  unsigned flags) {
  return handle_call(stream, [&](Streams& streams, const Stream& found) {
    if (function == nullptr || flags != 0) return cudaErrorInvalidValue;
    if (const cudaError_t error = streams.forbid_on(found, "cudaStreamAddCallback")) return error;
    const auto callback = [=](cudaError_t error) { function(stream, error, context); };
    return streams.submit(stream, {Task::Kind::host_function, {}, callback});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return api_call([&](Device& device) {
    constexpr unsigned known =
        cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
    const bool is_timed = (flags & cudaEventDisableTiming) == 0;
    if ((flags & ~known) != 0 || ((flags & cudaEventInterprocess) != 0 && is_timed))
      return cudaErrorInvalidValue;
    return set_output(event, device.streams.create_event(flags));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return handle_call(event,
                     [&](Streams& streams, Event& found) { return streams.record(found, stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return handle_call(event, [&](Streams& streams, Event& found) {
    if (flags == cudaEventRecordDefault) return streams.record(found, stream);
    if (flags != cudaEventRecordExternal) return cudaErrorInvalidValue;
    throw Unsimulated("cudaEventRecordWithFlags with cudaEventRecordExternal");
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_on_host("cudaEventSynchronize", event);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return wait_on_host("cudaEventQuery", event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return handle_call(start, [&](Streams& streams, const Event& first) {
    const Event* second = streams.find(end);
    if (second != nullptr && (first.capture || second->capture)) return cudaErrorCapturedEvent;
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
OPSWEEP_PER_THREAD(cudaStreamWaitEvent, _ptsz);
OPSWEEP_PER_THREAD(cudaLaunchHostFunc, _ptsz);
OPSWEEP_PER_THREAD(cudaEventRecord, _ptsz);
OPSWEEP_PER_THREAD(cudaEventRecordWithFlags, _ptsz);
}
