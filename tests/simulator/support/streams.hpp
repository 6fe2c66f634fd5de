// Short forms of the stream calls, which throw on an error.
#pragma once

#include "tests/simulator/support/ptx.hpp"

// The name that nvcc uses for `function` under --default-stream per-thread.
#define PER_THREAD(function, suffix) \
  reinterpret_cast<decltype(&function)>(runtime_symbol(NAME_OF(function) #suffix))

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  expect_success(RUNTIME(cudaStreamCreateWithFlags)(&stream, flags));
  return stream;
}

inline cudaEvent_t record_event(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  expect_success(RUNTIME(cudaEventCreate)(&event));
  expect_success(RUNTIME(cudaEventRecord)(event, stream));
  return event;
}

// Makes `later` wait for what `earlier` has been given so far.
inline void order_streams(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = record_event(earlier);
  expect_success(RUNTIME(cudaStreamWaitEvent)(later, event, 0));
  expect_success(RUNTIME(cudaEventDestroy)(event));
}

inline void launch_on(cudaStream_t stream, const PtxKernel& kernel, const void* pointer,
                      unsigned threads = 1, unsigned blocks = 1) {
  void* arguments[] = {static_cast<void*>(&pointer)};
  expect_success(
      RUNTIME(cudaLaunchKernel)(kernel.function(), blocks, threads, arguments, 0, stream));
}
