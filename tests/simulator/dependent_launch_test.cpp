// What a dependent launch does before griddepcontrol.wait is unordered with the kernel before it.
#include "tests/simulator/support/streams.hpp"
#include "tests/support/catch.hpp"

namespace dependent_launch_test {
namespace {

const std::string wait = "griddepcontrol.wait;";
const std::string trigger = "griddepcontrol.launch_dependents;";
const std::string produce = "\n.loc 1 10 1\nst.global.u32 [%mine], 1;";
const std::string consume = "\n.loc 1 20 1\nld.global.u32 %r1, [%mine];";
const std::string first_thread_waits = "setp.eq.u32 %p0, %t, 0; @%p0 griddepcontrol.wait;";

struct Pipeline {
  explicit Pipeline(int architecture = 90, uint64_t schedule = 0)
      : device(architecture),
        target("sm_" + std::to_string(architecture)),
        run({.regions = {{"output y", output.data(), 4096, 4, 0, 0}},
             .schedule = schedule,
             .stream = stream}) {}

  // Two blocks of two warps, on the pipeline's own memory unless they are given other.
  void launch(const std::string& body, bool early, const void* memory = nullptr) const {
    std::string text = kernel_text(body, ".file 1 \"user.cu\"\n.shared .u32 flag;\n");
    const PtxKernel kernel(PtxKernel::Module{text.replace(text.find("sm_90"), 5, target)});
    if (memory == nullptr) memory = own.data();
    void* arguments[] = {static_cast<void*>(&memory)};
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = early ? 1 : 0;
    const cudaLaunchConfig_t config{2, 64, 0, stream, &attribute, 1};
    expect_success(RUNTIME(cudaLaunchKernelExC)(&config, kernel.function(), arguments));
  }

  bool races() const {
    expect_success(RUNTIME(cudaDeviceSynchronize)());
    return !run.reports("race").empty();
  }

  OnDevice device;
  std::string target;
  Buffer<int> own{1024};
  Buffer<int> output{1024};
  cudaStream_t stream = new_stream();
  Case run;
};

bool races(const std::string& first, const std::string& second, uint64_t schedule = 0) {
  const Pipeline pipeline(90, schedule);
  pipeline.launch(first, false);
  pipeline.launch(second, true);
  return pipeline.races();
}

}  // namespace

TEST_CASE("a dependent launch that reads too early is given both lines") {
  const Pipeline pipeline;
  pipeline.launch(trigger + produce, false);
  pipeline.launch(consume + wait, true);
  REQUIRE(pipeline.races());
  const Report report = pipeline.run.reports("race").at(0);
  CHECK(report.line == 20);
  CHECK(report.other_line == 10);
  CHECK(report.message.find("before any griddepcontrol.wait") != std::string::npos);
}

TEST_CASE("only a conflict before the wait is a race") {
  CHECK(races(produce, consume));
  CHECK(races(consume, produce + wait));
  CHECK(races(produce + "fence.sc.gpu;" + trigger, consume));
  CHECK_FALSE(races(trigger + produce, wait + consume));
  CHECK_FALSE(races(consume, consume));
  CHECK_FALSE(races(produce, "ld.global.u32 %r2, [%mine+4];" + wait + consume));
  CHECK_FALSE(races("red.global.add.u32 [%base], 1;", "red.global.add.u32 [%base], 1;"));
}

TEST_CASE("a wait holds for its thread, and for those that synchronise with it") {
  const uint64_t schedule = GENERATE(0, 1, 3);
  CHECK(races(produce, first_thread_waits + consume, schedule));
  CHECK(races(produce, "bar.sync 0;" + first_thread_waits + consume, schedule));
  CHECK(races(produce, first_thread_waits + "bar.warp.sync -1;" + consume, schedule));
  CHECK(
      races(produce, "setp.eq.u32 %p0, %r0, 0; @%p0 " + wait + "bar.sync 0;" + consume, schedule));
  CHECK_FALSE(races(produce, first_thread_waits + "bar.sync 0;" + consume, schedule));
  CHECK_FALSE(races(
      produce,
      "and.b32 %r2, %t, 31; setp.eq.u32 %p0, %r2, 0; @%p0 " + wait + "bar.warp.sync -1;" + consume,
      schedule));

  const std::string clear = "st.volatile.shared.u32 [flag], 0; bar.sync 0;";
  const std::string signal = "setp.eq.u32 %p0, %t, 0; @%p0 st.volatile.shared.u32 [flag], 1;";
  const std::string spin =
      "again: ld.volatile.shared.u32 %r2, [flag]; setp.eq.u32 %p1, %r2, 0; @%p1 bra again;";
  CHECK_FALSE(races(produce, clear + first_thread_waits + signal + spin + consume, schedule));
  CHECK(races(produce, clear + signal + spin + first_thread_waits + consume, schedule));
}

TEST_CASE("the third launch overlaps the first, unless the second waits before it triggers") {
  const auto through = [](const std::string& middle, const std::string& last, bool early = true) {
    const Pipeline pipeline;
    pipeline.launch(produce, false);
    pipeline.launch(middle, early);
    pipeline.launch(last, true);
    return pipeline.races();
  };
  CHECK(through(trigger + wait, consume));
  CHECK(through("", consume));
  CHECK_FALSE(through(wait + trigger, consume));
  CHECK_FALSE(through(wait, consume));
  CHECK_FALSE(through(trigger + wait, wait + consume));
  CHECK_FALSE(through(trigger, consume, false));
}

TEST_CASE("other work between two kernels may keep them apart") {
  const Pipeline pipeline;
  cudaStream_t side = new_stream();
  pipeline.launch(produce, false);
  const auto races = [&] {
    pipeline.launch(consume, true);
    return pipeline.races();
  };
  SECTION("a fill") {
    RUNTIME(cudaMemsetAsync)(pipeline.output.data(), 0, 4, pipeline.stream);
    CHECK_FALSE(races());
  }
  SECTION("the host's wait") {
    RUNTIME(cudaStreamSynchronize)(pipeline.stream);
    CHECK_FALSE(races());
  }
  SECTION("a way through another stream") {
    order_streams(pipeline.stream, side);
    order_streams(side, pipeline.stream);
    CHECK_FALSE(races());
  }
  SECTION("but not an event") {
    record_event(pipeline.stream);
    CHECK(races());
  }
  SECTION("nor a wait for another stream") {
    RUNTIME(cudaStreamSynchronize)(side);
    CHECK(races());
  }
}

TEST_CASE("before sm_90 no launch starts early") {
  const Pipeline pipeline(89);
  pipeline.launch(produce, false);
  pipeline.launch(consume, true);
  CHECK_FALSE(pipeline.races());
}

TEST_CASE("a launcher's first kernel must wait at some point for the caller's") {
  const auto alone = [](const std::string& body, bool early) {
    const Pipeline pipeline;
    pipeline.launch(body, early, pipeline.output.data());
    return pipeline.races();
  };
  CHECK(alone(produce, true));
  CHECK_FALSE(alone(produce, false));
  CHECK_FALSE(alone(consume + wait + produce, true));
}

TEST_CASE("a captured dependent launch stays one") {
  const bool waits = GENERATE(false, true);
  const Pipeline pipeline;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  expect_success(RUNTIME(cudaStreamBeginCapture)(pipeline.stream, cudaStreamCaptureModeGlobal));
  pipeline.launch(produce, false);
  pipeline.launch((waits ? wait : "") + consume, true);
  expect_success(RUNTIME(cudaStreamEndCapture)(pipeline.stream, &graph));
  expect_success(RUNTIME(cudaGraphInstantiate)(&executable, graph, 0));
  expect_success(RUNTIME(cudaGraphLaunch)(executable, pipeline.stream));
  CHECK(pipeline.races() == !waits);
}

}  // namespace dependent_launch_test
