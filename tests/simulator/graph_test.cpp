// Stream capture, and what a replay keeps of it.
#include <functional>
#include <thread>

#include "tests/simulator/support/streams.hpp"
#include "tests/support/catch.hpp"

namespace graph_test {
namespace {

const char* const increment = "ld.u32 %r1, [%base]; add.u32 %r1, %r1, 1; st.u32 [%base], %r1;";

struct Capturing {
  explicit Capturing(unsigned flags = cudaStreamDefault) : stream(new_stream(flags)) {}

  void begin(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) const {
    expect_success(RUNTIME(cudaStreamBeginCapture)(stream, mode));
  }
  cudaError_t end() { return RUNTIME(cudaStreamEndCapture)(stream, &graph); }

  cudaGraphExec_t capture(const std::function<void()>& submit, unsigned long long flags = 0) {
    begin();
    submit();
    expect_success(end());
    cudaGraphExec_t executable = nullptr;
    expect_success(RUNTIME(cudaGraphInstantiate)(&executable, graph, flags));
    return executable;
  }
  cudaError_t launch(cudaGraphExec_t executable) const {
    return RUNTIME(cudaGraphLaunch)(executable, stream);
  }

  Case run;
  Buffer<int> memory{16};
  cudaStream_t stream;
  cudaGraph_t graph = nullptr;
};

}  // namespace

TEST_CASE("captured work runs at each launch of its graph, and only then") {
  Capturing c;
  int host = 5;
  int calls = 0;
  cudaGraphExec_t executable = c.capture([&] {
    launch_on(c.stream, PtxKernel(increment), c.memory.data());
    RUNTIME(cudaMemcpyAsync)(c.memory.data() + 1, &host, 4, cudaMemcpyDefault, c.stream);
    RUNTIME(cudaLaunchHostFunc)
    (
        c.stream, [](void* count) { ++*static_cast<int*>(count); }, &calls);
  });
  size_t nodes = 0;
  expect_success(RUNTIME(cudaGraphGetNodes)(c.graph, nullptr, &nodes));
  CHECK(nodes == 3);
  expect_success(RUNTIME(cudaGraphDestroy)(c.graph));
  CHECK(c.memory.read()[0] == 0);

  host = 6;
  for (int i = 0; i < 3; ++i) expect_success(c.launch(executable));
  expect_success(RUNTIME(cudaGraphExecDestroy)(executable));
  CHECK(c.memory.read()[0] == 3);
  CHECK(c.memory.read()[1] == 6);
  CHECK(calls == 3);
  CHECK(c.run.faults().empty());
  CHECK(c.launch(executable) == cudaErrorInvalidValue);
}

TEST_CASE("each launch has a grid id of its own, which a replay repeats") {
  Capturing c;
  const Buffer<uint64_t> id(1);
  const PtxKernel kernel("mov.u64 %x0, %gridid; st.u64 [%base], %x0;");
  const auto launch = [&] { launch_on(c.stream, kernel, id.data()); };
  launch();
  const uint64_t first = id.read()[0];
  cudaGraphExec_t executable = c.capture(launch);
  expect_success(c.launch(executable));
  const uint64_t captured = id.read()[0];
  launch();
  CHECK(first < captured);
  CHECK(captured < id.read()[0]);
  expect_success(c.launch(executable));
  CHECK(id.read()[0] == captured);
}

TEST_CASE("the branches of a graph are ordered by its events alone") {
  const bool is_ordered = GENERATE(false, true);
  Capturing c;
  cudaStream_t side = new_stream();
  const PtxKernel kernel(increment);
  cudaGraphExec_t executable = c.capture([&] {
    order_streams(c.stream, side);
    launch_on(side, kernel, c.memory.data());
    if (is_ordered) order_streams(side, c.stream);
    launch_on(c.stream, kernel, c.memory.data());
    order_streams(side, c.stream);
  });
  expect_success(c.launch(executable));
  expect_success(RUNTIME(cudaGraphLaunch)(executable, side));
  expect_success(RUNTIME(cudaDeviceSynchronize)());
  CHECK(c.memory.read()[0] == 4);
  CHECK(c.run.reports("wrong_stream").empty() == is_ordered);
}

TEST_CASE("a call that a capture forbids fails, is named, and spoils the capture") {
  Capturing c;
  cudaStream_t side = new_stream();
  cudaEvent_t outside = record_event(side);
  void* pointer = nullptr;
  c.begin();
  const auto refuses = [&](cudaError_t got, cudaError_t wanted, const char* words) {
    CHECK(got == wanted);
    CHECK(RUNTIME(cudaMemsetAsync)(c.memory.data(), 0, 4, c.stream) ==
          cudaErrorStreamCaptureInvalidated);
    CHECK(c.end() == cudaErrorStreamCaptureInvalidated);
    CHECK(c.graph == nullptr);
    REQUIRE(c.run.reports("launch_error").size() == 1);
    CHECK(c.run.faults().find(words) != std::string::npos);
    CHECK(RUNTIME(cudaStreamSynchronize)(c.stream) == cudaSuccess);
  };
  constexpr cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
  SECTION("an allocation") { refuses(RUNTIME(cudaMalloc)(&pointer, 4), unsupported, "cudaMalloc"); }
  SECTION("a free") { refuses(RUNTIME(cudaFree)(c.memory.data()), unsupported, "cudaFree"); }
  SECTION("a wait for the stream") {
    refuses(RUNTIME(cudaStreamQuery)(c.stream), unsupported, "cudaStreamQuery");
  }
  SECTION("a wait for the device") {
    refuses(RUNTIME(cudaDeviceSynchronize)(), unsupported, "cudaDeviceSynchronize");
  }
  SECTION("a wait for a captured event") {
    refuses(RUNTIME(cudaEventSynchronize)(record_event(c.stream)), cudaErrorCapturedEvent,
            "cudaEventSynchronize");
  }
  SECTION("the default stream") {
    refuses(RUNTIME(cudaMemset)(c.memory.data(), 0, 4), cudaErrorStreamCaptureImplicit,
            "default stream");
  }
  SECTION("an event from outside") {
    refuses(RUNTIME(cudaStreamWaitEvent)(c.stream, outside, 0), cudaErrorStreamCaptureIsolation,
            "outside the capture");
  }
  SECTION("an end on a branch") {
    order_streams(c.stream, side);
    refuses(RUNTIME(cudaStreamEndCapture)(side, &c.graph), cudaErrorStreamCaptureUnmatched,
            "another stream");
  }
  SECTION("a merge") {
    expect_success(RUNTIME(cudaStreamBeginCapture)(side, cudaStreamCaptureModeRelaxed));
    refuses(RUNTIME(cudaStreamWaitEvent)(c.stream, record_event(side), 0),
            cudaErrorStreamCaptureMerge, "another capture");
  }
}

TEST_CASE("a fork must be joined") {
  Capturing c;
  cudaStream_t side = new_stream();
  cudaStreamCaptureStatus status{};
  c.begin();
  order_streams(c.stream, side);
  expect_success(RUNTIME(cudaStreamIsCapturing)(side, &status));
  CHECK(status == cudaStreamCaptureStatusActive);
  launch_on(side, PtxKernel(increment), c.memory.data());
  CHECK(c.end() == cudaErrorStreamCaptureUnjoined);
  expect_success(RUNTIME(cudaStreamIsCapturing)(side, &status));
  CHECK(status == cudaStreamCaptureStatusNone);
}

TEST_CASE("a capture ends with the stream that began it") {
  const Capturing c;
  c.begin();
  expect_success(RUNTIME(cudaStreamDestroy)(c.stream));
  CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaSuccess);
}

TEST_CASE("the capture's mode decides which threads may allocate") {
  const auto mode = GENERATE(cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
                             cudaStreamCaptureModeRelaxed);
  const bool on_other_thread = GENERATE(false, true);
  Capturing c;
  cudaError_t error = cudaSuccess;
  const auto allocate = [&] {
    void* pointer = nullptr;
    error = RUNTIME(cudaMalloc)(&pointer, 4);
  };
  c.begin(mode);
  on_other_thread ? std::thread(allocate).join() : allocate();
  const bool is_allowed = mode == cudaStreamCaptureModeRelaxed ||
                          (on_other_thread && mode == cudaStreamCaptureModeThreadLocal);
  CHECK((error == cudaSuccess) == is_allowed);
  CHECK((c.end() == cudaSuccess) == is_allowed);
}

TEST_CASE("beside a non-blocking capture, work on the default stream runs and is not captured") {
  Capturing c(cudaStreamNonBlocking);
  cudaGraphExec_t executable =
      c.capture([&] { launch_on(nullptr, PtxKernel(increment), c.memory.data()); });
  expect_success(c.launch(executable));
  expect_success(RUNTIME(cudaDeviceSynchronize)());
  CHECK(c.memory.read()[0] == 1);
}

TEST_CASE("a graph's memory is fresh at each launch, and lasts until it is freed") {
  Capturing c;
  void* own = nullptr;
  const auto allocate = [&] { expect_success(RUNTIME(cudaMallocAsync)(&own, 4, c.stream)); };
  const auto copy_out = [&] {
    RUNTIME(cudaMemcpyAsync)(c.memory.data(), own, 4, cudaMemcpyDefault, c.stream);
  };
  const auto fill = [&] { RUNTIME(cudaMemsetAsync)(own, 0, 4, c.stream); };
  SECTION("by the graph") {
    cudaGraphExec_t executable = c.capture([&] {
      allocate();
      copy_out();
      fill();
      expect_success(RUNTIME(cudaFreeAsync)(own, c.stream));
    });
    for (int i = 0; i < 2; ++i) expect_success(c.launch(executable));
    CHECK(c.memory.read()[0] == -1);
    CHECK(c.run.faults().empty());
    launch_on(c.stream, PtxKernel(increment), own);
    CHECK(RUNTIME(cudaDeviceSynchronize)() == cudaErrorIllegalAddress);
  }
  SECTION("by the caller, before the next launch") {
    cudaGraphExec_t executable = c.capture([&] { allocate(), fill(); });
    expect_success(c.launch(executable));
    CHECK(c.launch(executable) == cudaErrorInvalidValue);
    expect_success(RUNTIME(cudaFree)(own));
    CHECK(RUNTIME(cudaFree)(own) == cudaErrorInvalidValue);
    expect_success(c.launch(executable));
    copy_out();
    CHECK(c.memory.read()[0] == 0);
  }
  SECTION("by the next launch") {
    cudaGraphExec_t executable = c.capture(allocate, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    for (int i = 0; i < 2; ++i) CHECK(c.launch(executable) == cudaSuccess);
  }
  SECTION("and a graph frees no other") {
    c.begin();
    CHECK(RUNTIME(cudaFreeAsync)(c.memory.data(), c.stream) == cudaErrorInvalidValue);
  }
}

TEST_CASE("an update takes new arguments, and no new shape") {
  Capturing c;
  const PtxKernel kernel(increment);
  cudaGraphExec_t executable = c.capture([&] { launch_on(c.stream, kernel, c.memory.data()); });
  cudaGraphExecUpdateResultInfo outcome{};
  c.capture([&] { launch_on(c.stream, kernel, c.memory.data() + 1); });
  CHECK(RUNTIME(cudaGraphExecUpdate)(executable, c.graph, &outcome) == cudaSuccess);
  c.capture([] {});
  CHECK(RUNTIME(cudaGraphExecUpdate)(executable, c.graph, &outcome) ==
        cudaErrorGraphExecUpdateFailure);
  expect_success(c.launch(executable));
  CHECK(c.memory.read()[0] == 0);
  CHECK(c.memory.read()[1] == 1);
}

}  // namespace graph_test
