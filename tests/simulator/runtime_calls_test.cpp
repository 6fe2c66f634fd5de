// When queued work runs, and the calls that go beyond plain copies and launches.
#include "tests/simulator/support/streams.hpp"
#include "tests/support/catch.hpp"

namespace runtime_calls_test {
namespace {

int* pinned_int(int value) {
  void* memory = nullptr;
  expect_success(RUNTIME(cudaHostAlloc)(&memory, sizeof(int), 0));
  return new (memory) int(value);
}

}  // namespace

TEST_CASE("a host that does not wait reads stale pinned memory") {
  const Case run;
  const Buffer<int> buffer(std::vector{5});
  int* pinned = pinned_int(0);
  cudaStream_t stream = new_stream(cudaStreamDefault);
  RUNTIME(cudaMemcpyAsync)(pinned, buffer.data(), 4, cudaMemcpyDeviceToHost, stream);
  cudaEvent_t event = record_event(stream);
  CHECK(*pinned == 0);
  SECTION("the stream") { CHECK(RUNTIME(cudaStreamSynchronize)(stream) == cudaSuccess); }
  SECTION("an event") { CHECK(RUNTIME(cudaEventSynchronize)(event) == cudaSuccess); }
  SECTION("polling") { CHECK(RUNTIME(cudaStreamQuery)(stream) == cudaSuccess); }
  SECTION("cudaFree") { CHECK(RUNTIME(cudaFree)(buffer.data()) == cudaSuccess); }
  CHECK(*pinned == 5);
}

TEST_CASE("a pageable source is read at the call, and a pinned one when the copy runs") {
  const Case run;
  const Buffer<int> buffer(3);
  int pageable = 1;
  int* pinned = pinned_int(1);
  RUNTIME(cudaMemcpyAsync)(buffer.data(), pinned, 4, cudaMemcpyHostToDevice, nullptr);
  RUNTIME(cudaMemcpyAsync)(buffer.data() + 1, &pageable, 4, cudaMemcpyHostToDevice, nullptr);
  pageable = *pinned = 2;
  RUNTIME(cudaMemcpy)(buffer.data() + 2, pinned, 4, cudaMemcpyHostToDevice);
  *pinned = 3;
  RUNTIME(cudaMemcpyAsync)(&pageable, buffer.data() + 1, 4, cudaMemcpyDeviceToHost, nullptr);
  CHECK(pageable == 1);
  CHECK(buffer.read() == std::vector{2, 1, 2});
  CHECK(run.faults().empty());
}

TEST_CASE("callbacks run in their turn, and hear of a fault") {
  const Case run;
  std::vector<cudaError_t> seen;
  const auto note = [](cudaStream_t, cudaError_t error, void* list) {
    static_cast<std::vector<cudaError_t>*>(list)->push_back(error);
  };
  RUNTIME(cudaStreamAddCallback)(nullptr, note, &seen, 0);
  PtxKernel("trap;").launch(nullptr);
  RUNTIME(cudaStreamAddCallback)(nullptr, note, &seen, 0);
  CHECK(seen.empty());
  CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaErrorLaunchFailure);
  CHECK(seen == std::vector{cudaSuccess, cudaErrorLaunchFailure});
}

TEST_CASE("an event has no time until its stream reaches it") {
  const Case run;
  cudaEvent_t start = record_event(nullptr);
  cudaEvent_t end = record_event(nullptr);
  float time = -1;
  CHECK(RUNTIME(cudaEventElapsedTime)(&time, start, end) == cudaErrorNotReady);
  RUNTIME(cudaEventSynchronize)(end);
  CHECK(RUNTIME(cudaEventElapsedTime)(&time, start, end) == cudaSuccess);
  CHECK(time >= 0);
}

TEST_CASE("memory that cudaFreeAsync was given cannot be used or freed again") {
  const Case run;
  cudaMemPool_t pool = nullptr;
  void* memory = nullptr;
  uint64_t threshold = UINT64_MAX;
  expect_success(RUNTIME(cudaDeviceGetDefaultMemPool)(&pool, 0));
  expect_success(
      RUNTIME(cudaMemPoolSetAttribute)(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  threshold = 0;
  expect_success(
      RUNTIME(cudaMemPoolGetAttribute)(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  CHECK(threshold == UINT64_MAX);
  CHECK(RUNTIME(cudaMemPoolDestroy)(pool) == cudaErrorInvalidValue);
  CHECK(RUNTIME(cudaMallocFromPoolAsync)(&memory, 8, nullptr, nullptr) == cudaErrorInvalidValue);
  expect_success(RUNTIME(cudaMallocFromPoolAsync)(&memory, 8, pool, nullptr));
  CHECK(RUNTIME(cudaFreeAsync)(memory, nullptr) == cudaSuccess);
  CHECK(RUNTIME(cudaFreeAsync)(memory, nullptr) == cudaErrorInvalidValue);
  RUNTIME(cudaMemsetAsync)(memory, 0, 8, nullptr);
  CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaErrorIllegalAddress);
  CHECK(run.reports("out_of_bounds").size() == 1);
}

TEST_CASE("2D copies and fills go by the pitch") {
  const Case run;
  void* memory = nullptr;
  size_t pitch = 0;
  expect_success(RUNTIME(cudaMallocPitch)(&memory, &pitch, 3, 2));
  CHECK(pitch == 512);
  const std::string text = "abc-def-";
  std::string back = "......";
  expect_success(RUNTIME(cudaMemset2D)(memory, pitch, 'x', 3, 2));
  expect_success(
      RUNTIME(cudaMemcpy2DAsync)(memory, pitch, text.data(), 4, 2, 2, cudaMemcpyDefault, nullptr));
  expect_success(RUNTIME(cudaMemcpy2D)(back.data(), 3, memory, pitch, 3, 2, cudaMemcpyDefault));
  CHECK(back == "abxdex");
  CHECK(run.faults().empty());
  CHECK(RUNTIME(cudaMemcpy2D)(back.data(), 2, memory, pitch, 3, 2, cudaMemcpyDefault) ==
        cudaErrorInvalidPitchValue);
  CHECK(RUNTIME(cudaMemset2D)(memory, pitch, 0, 3, 3) == cudaErrorInvalidValue);
  CHECK(RUNTIME(cudaMemset2D)(memory, SIZE_MAX / 2 + 1, 0, 3, 3) == cudaErrorInvalidValue);
  CHECK(run.reports("out_of_bounds").size() == 2);
}

TEST_CASE("the per-thread entry points take stream 0 for the thread's own") {
  const Case run;
  unsigned long long ids[4] = {};
  RUNTIME(cudaStreamGetId)(nullptr, &ids[0]);
  RUNTIME(cudaStreamGetId)(cudaStreamPerThread, &ids[1]);
  PER_THREAD(cudaStreamGetId, _ptsz)(cudaStreamLegacy, &ids[2]);
  PER_THREAD(cudaStreamGetId, _ptsz)(nullptr, &ids[3]);
  CHECK(ids[0] != ids[1]);
  CHECK(ids[0] == ids[2]);
  CHECK(ids[1] == ids[3]);
}

TEST_CASE("limits and flags read back as they were set") {
  const Case run;
  size_t bytes = 0;
  unsigned flags = 0;
  expect_success(RUNTIME(cudaDeviceSetLimit)(cudaLimitStackSize, 4096));
  expect_success(RUNTIME(cudaDeviceGetLimit)(&bytes, cudaLimitStackSize));
  expect_success(RUNTIME(cudaSetDeviceFlags)(cudaDeviceScheduleYield));
  expect_success(RUNTIME(cudaGetDeviceFlags)(&flags));
  CHECK(bytes == 4096);
  CHECK((flags & cudaDeviceScheduleMask) == cudaDeviceScheduleYield);
  CHECK(RUNTIME(cudaSetDeviceFlags)(~0U) == cudaErrorInvalidValue);
}

TEST_CASE("the shared memory that is said to be available gives the occupancy asked for") {
  const Case run;
  const PtxKernel kernel("");
  size_t bytes = 0;
  int blocks = 0;
  expect_success(
      RUNTIME(cudaOccupancyAvailableDynamicSMemPerBlock)(&bytes, kernel.function(), 5, 128));
  RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, kernel.function(), 128, bytes);
  CHECK(blocks == 5);
  RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)
  (&blocks, kernel.function(), 128, bytes + 1);
  CHECK(blocks == 4);
}

TEST_CASE("a cooperative launch must fit on the device at once") {
  const Case run;
  const PtxKernel kernel("");
  void* pointer = nullptr;
  void* arguments[] = {static_cast<void*>(&pointer)};
  const bool by_attribute = GENERATE(false, true);
  const auto launch = [&](unsigned blocks) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    const cudaLaunchConfig_t config{blocks, 256, 0, nullptr, &attribute, 1};
    return by_attribute ? RUNTIME(cudaLaunchKernelExC)(&config, kernel.function(), arguments)
                        : RUNTIME(cudaLaunchCooperativeKernel)(kernel.function(), blocks, 256,
                                                               arguments, 0, nullptr);
  };
  CHECK(launch(32) == cudaSuccess);
  CHECK(launch(33) == cudaErrorCooperativeLaunchTooLarge);
  CHECK(run.faults() ==
        "launch_error: a launch asked for grid (33,1,1) and block (256,1,1), but a cooperative "
        "launch may have only the 32 such blocks that the device holds at once");
}

}  // namespace runtime_calls_test
