// Error codes and their names.
#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

namespace {

struct ErrorText {
  cudaError_t error;
  const char* name;
  const char* description;
};

// Covers the errors that this runtime returns, and those that launchers commonly return.
ErrorText text_of(cudaError_t error) {
#define OPSWEEP_ERROR(error, description) \
  { error, #error, description }
  static constexpr ErrorText texts[] = {
      OPSWEEP_ERROR(cudaSuccess, "no error"),
      OPSWEEP_ERROR(cudaErrorInvalidValue, "an argument is not valid"),
      OPSWEEP_ERROR(cudaErrorMemoryAllocation, "out of memory"),
      OPSWEEP_ERROR(cudaErrorInvalidConfiguration, "the grid or the block is outside the limits"),
      OPSWEEP_ERROR(cudaErrorInvalidPitchValue, "a row is wider than its pitch"),
      OPSWEEP_ERROR(cudaErrorUnsupportedLimit, "the device has no such limit"),
      OPSWEEP_ERROR(cudaErrorCooperativeLaunchTooLarge, "the blocks cannot all be resident"),
      OPSWEEP_ERROR(cudaErrorInvalidSymbol, "no device variable has that address"),
      OPSWEEP_ERROR(cudaErrorInvalidMemcpyDirection, "the direction of the copy is not valid"),
      OPSWEEP_ERROR(cudaErrorMissingConfiguration, "a kernel was called with no configuration"),
      OPSWEEP_ERROR(cudaErrorInvalidDeviceFunction, "no kernel has that address"),
      OPSWEEP_ERROR(cudaErrorInvalidDevice, "there is no such device"),
      OPSWEEP_ERROR(cudaErrorDevicesUnavailable, "another process has the device"),
      OPSWEEP_ERROR(cudaErrorOperatingSystem, "a call of the operating system failed"),
      OPSWEEP_ERROR(cudaErrorInvalidResourceHandle, "the stream or event is not valid"),
      OPSWEEP_ERROR(cudaErrorNotReady, "the work has not finished"),
      OPSWEEP_ERROR(cudaErrorLaunchOutOfResources, "the launch needs more than the device has"),
      OPSWEEP_ERROR(cudaErrorMisalignedAddress, "a kernel accessed a misaligned address"),
      OPSWEEP_ERROR(cudaErrorLaunchFailure, "a kernel trapped"),
      OPSWEEP_ERROR(cudaErrorNotSupported, "the simulator lacks this operation"),
      OPSWEEP_ERROR(cudaErrorIllegalState, "the stream or event is not in a state for that call"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureUnsupported, "the call is not allowed during a capture"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureInvalidated, "an earlier error has spoilt the capture"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureMerge, "the call would merge two captures"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureUnmatched, "the capture began on another stream"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureUnjoined, "the capture has a fork that was not joined"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureIsolation, "the capture would wait for work outside it"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureImplicit, "the default stream would wait for a capture"),
      OPSWEEP_ERROR(cudaErrorCapturedEvent, "the event was last recorded in a capture"),
      OPSWEEP_ERROR(cudaErrorStreamCaptureWrongThread, "the capture began on another thread"),
      OPSWEEP_ERROR(cudaErrorGraphExecUpdateFailure, "the graph differs from the instantiated one"),
      OPSWEEP_ERROR(cudaErrorInitializationError, "the runtime could not start"),
      OPSWEEP_ERROR(cudaErrorInsufficientDriver, "the driver is missing or older than the runtime"),
      OPSWEEP_ERROR(cudaErrorNoDevice, "there is no device"),
      // The real runtime's words, which are all that some launchers print before they exit.
      OPSWEEP_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
      OPSWEEP_ERROR(cudaErrorLaunchTimeout, "the launch timed out and was terminated"),
      OPSWEEP_ERROR(cudaErrorAssert, "device-side assert triggered"),
      OPSWEEP_ERROR(cudaErrorIllegalInstruction, "an illegal instruction was encountered"),
      OPSWEEP_ERROR(cudaErrorNoKernelImageForDevice,
                    "no kernel image is available for execution on the device"),
      OPSWEEP_ERROR(cudaErrorUnsupportedPtxVersion,
                    "the provided PTX was compiled with an unsupported toolchain"),
      OPSWEEP_ERROR(cudaErrorUnknown, "unknown error")};
#undef OPSWEEP_ERROR
  for (const ErrorText& text : texts) {
    if (text.error == error) return text;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

extern "C" {

cudaError_t cudaPeekAtLastError() {
  const cudaError_t sticky = LockedDevice()->streams.sticky_error();
  return sticky != cudaSuccess ? sticky : last_error();
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error() = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char* cudaGetErrorString(cudaError_t error) {
  const bool bad_pose = error == cudaErrorInitializationError && !pose().error.empty();
  return bad_pose ? pose().error.c_str() : text_of(error).description;
}
}
