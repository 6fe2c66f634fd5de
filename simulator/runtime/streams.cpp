#include "simulator/runtime/streams.hpp"

namespace opsweep::sim {
namespace {

cudaError_t error_for(Stop stop) {
  switch (stop) {
    case Stop::illegal_address: return cudaErrorIllegalAddress;
    case Stop::misaligned_address: return cudaErrorMisalignedAddress;
    case Stop::illegal_instruction: return cudaErrorIllegalInstruction;
    case Stop::trap: return cudaErrorLaunchFailure;
    case Stop::assertion: return cudaErrorAssert;
    case Stop::deadlock:
    case Stop::timeout: return cudaErrorLaunchTimeout;
    case Stop::unsimulated: break;
  }
  return cudaErrorNotSupported;
}

}  // namespace

cudaStream_t Streams::create_stream(const Stream& stream) {
  return streams_.emplace(reinterpret_cast<cudaStream_t>(++last_handle_), stream).first->first;
}

cudaEvent_t Streams::create_event(const Event& event) {
  return events_.emplace(reinterpret_cast<cudaEvent_t>(++last_handle_), event).first->first;
}

const Stream* Streams::find(cudaStream_t stream) const {
  static constexpr Stream default_stream;
  if (stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread)
    return &default_stream;
  const auto found = streams_.find(stream);
  return found == streams_.end() ? nullptr : &found->second;
}

Event* Streams::find(cudaEvent_t event) {
  const auto found = events_.find(event);
  return found == events_.end() ? nullptr : &found->second;
}

cudaError_t Streams::submit(cudaStream_t stream, const Work& work) {
  if (find(stream) == nullptr) return cudaErrorInvalidResourceHandle;
  if (pending_ != cudaSuccess) return cudaSuccess;
  try {
    work();
  } catch (const Fault& fault) {
    pending_ = error_for(fault.stop());
    sink_.report(fault.finding());
  }
  return cudaSuccess;
}

cudaError_t Streams::synchronise() { return lasting_ = pending_; }

cudaError_t Streams::synchronise(cudaStream_t stream) {
  return find(stream) == nullptr ? cudaErrorInvalidResourceHandle : synchronise();
}

void Streams::reset() {
  streams_.clear();
  events_.clear();
  pending_ = lasting_ = cudaSuccess;
}

}  // namespace opsweep::sim
