// Work that nothing orders is a fault where it shares bytes, and only there.
#include <thread>

#include "tests/simulator/support/streams.hpp"
#include "tests/support/catch.hpp"

namespace wrong_stream_test {
namespace {

// Each thread applies `access` to [%x0], which is `stride` bytes on from its neighbour's.
PtxKernel strided(const std::string& access, int stride = 4, int line = 1) {
  return PtxKernel("mad.wide.u32 %x0, %r0, " + std::to_string(stride) + ", %base;\n.loc 1 " +
                       std::to_string(line) + " 1\n" + access,
                   ".file 1 \"user.cu\"\n");
}

const char* const load = "ld.global.u32 %r1, [%x0];";
const char* const store = "st.global.u32 [%x0], 1;";
const char* const add = "red.global.add.u32 [%x0], 1;";

// A launcher's surroundings: an input, an output, memory of its own, and the caller's stream.
struct Call {
  static constexpr size_t size = 1 << 14;  // more than one page of the checker's

  explicit Call(unsigned flags = cudaStreamNonBlocking)
      : stream(new_stream(flags)),
        run({.regions = {{"input a", input.data(), size * 4, 4, 1, 0},
                         {"output y", output.data(), size * 4, 4, 0, 0}},
             .stream = stream}) {}

  std::vector<Report> finish() const {
    RUNTIME(opsweep_sim_end)();
    expect_success(RUNTIME(cudaDeviceSynchronize)());
    return run.reports("wrong_stream");
  }
  bool is_clean() const { return finish().empty(); }
  std::string message() const {
    const std::vector<Report> reports = finish();
    REQUIRE(reports.size() == 1);
    return reports[0].message;
  }

  Buffer<int> input{size};
  Buffer<int> output{size};
  Buffer<int> own{size};
  cudaStream_t stream;
  Case run;
};

bool holds(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace

TEST_CASE("the default stream does not wait for a caller's non-blocking stream") {
  const Call call;
  launch_on(nullptr, strided(load, 4, 12), call.input.data() + 3);
  launch_on(nullptr, strided(store), call.output.data());
  const std::vector<Report> reports = call.finish();
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].message ==
        "thread (0,0,0) of block (0,0,0) read 4 bytes at element 3 of input a, which has 16384, on "
        "the default stream, which does not wait for the caller's earlier work; use the caller's "
        "stream, or wait for it with cudaEventRecord and cudaStreamWaitEvent");
  CHECK(reports[0].kernel == "k");
  CHECK(reports[0].file == "user.cu");
  CHECK(reports[0].line == 12);
  CHECK(call.output.read()[0] == 1);
}

TEST_CASE("any blocking stream will do where the caller's is one") {
  const Call call(cudaStreamDefault);
  const int choice = GENERATE(range(0, 5));
  const cudaStream_t streams[] = {call.stream, nullptr, cudaStreamPerThread,
                                  new_stream(cudaStreamDefault), new_stream()};
  launch_on(streams[choice], strided(load), call.input.data());
  launch_on(streams[choice], strided(store), call.output.data());
  if (choice >= 3) expect_success(RUNTIME(cudaStreamDestroy)(streams[choice]));
  CHECK(call.is_clean() == (choice < 4));
}

TEST_CASE("a stream that is forked must be joined") {
  const Call call(GENERATE(cudaStreamDefault, cudaStreamNonBlocking));
  cudaStream_t side = new_stream();
  const int fork = GENERATE(0, 1, 2);
  if (fork == 0) order_streams(call.stream, side);
  if (fork == 1) RUNTIME(cudaStreamSynchronize)(call.stream);
  if (fork == 2) RUNTIME(cudaDeviceSynchronize)();
  const bool only_reads = GENERATE(false, true);
  launch_on(side, strided(only_reads ? load : store),
            only_reads ? call.input.data() : call.output.data());
  const int join = GENERATE(range(0, 6));
  if (join == 0) order_streams(side, call.stream);
  if (join == 1) RUNTIME(cudaStreamSynchronize)(side);
  if (join == 2) RUNTIME(cudaEventSynchronize)(record_event(side));
  if (join == 3) RUNTIME(cudaDeviceSynchronize)();
  if (join == 4) RUNTIME(cudaStreamSynchronize)(call.stream);
  if (join < 4) {
    CHECK(call.is_clean());
  } else {
    CHECK(holds(call.message(),
                "on the launcher's non-blocking stream 1, and the caller's later work does not"));
  }
}

TEST_CASE("an event orders only the work before it was recorded") {
  const Call call;
  cudaStream_t side = new_stream();
  launch_on(side, strided(store), call.own.data());
  order_streams(side, call.stream);
  launch_on(side, strided(store, 4, 20), call.own.data() + 5);
  const bool reaches_later_store = GENERATE(false, true);
  launch_on(call.stream, strided(load, 4, 30), call.own.data(), reaches_later_store ? 32 : 5);
  const std::vector<Report> reports = call.finish();
  REQUIRE(reports.size() == (reaches_later_store ? 1 : 0));
  if (!reaches_later_store) return;
  CHECK(reports[0].message ==
        "thread (5,0,0) of block (0,0,0) read 4 bytes at byte 20 of an allocation, which has 65536 "
        "bytes, on the caller's stream, which does not wait for kernel k on the launcher's "
        "non-blocking stream 1, and that wrote the same memory; put both on one stream, or order "
        "them with cudaEventRecord and cudaStreamWaitEvent");
  CHECK(reports[0].line == 30);
  CHECK(reports[0].other_line == 20);
}

TEST_CASE("streams may share a tensor, down to alternate bytes") {
  const Call call;
  const auto [access, stride, apart] = GENERATE(table<const char*, int, int>(
      {{"st.global.u8 [%x0], 1;", 2, 1}, {store, 4, 4 * 8192}, {store, 8, 4}}));
  const int overlap = GENERATE(0, 1);
  const PtxKernel kernel = strided(access, stride);
  const cudaStream_t sides[] = {new_stream(), new_stream()};
  const auto* bytes = reinterpret_cast<const char*>(call.output.data());
  for (cudaStream_t side : sides) order_streams(call.stream, side);
  launch_on(sides[0], kernel, bytes, 256, 32);
  launch_on(sides[1], kernel, bytes + apart - overlap * std::min(apart, 4), 256, 32);
  for (cudaStream_t side : sides) order_streams(side, call.stream);
  CHECK(call.is_clean() == (overlap == 0));
}

TEST_CASE("unordered work conflicts where one writes, unless both are atomic") {
  const Call call;
  const char* const first = GENERATE(as<const char*>(), load, store, add);
  const char* const second = GENERATE(as<const char*>(), load, store, add);
  launch_on(new_stream(), strided(first), call.own.data(), 32);
  // What has run already is still remembered.
  if (GENERATE(false, true)) RUNTIME(cudaStreamSynchronize)(call.stream);
  launch_on(call.stream, strided(second), call.own.data(), 32);
  CHECK(call.is_clean() == (first == second && first != store));
}

TEST_CASE("blocking streams are ordered through the legacy stream and not with each other") {
  const Call call(cudaStreamDefault);
  const bool through_legacy = GENERATE(false, true);
  launch_on(new_stream(cudaStreamDefault), strided(store), call.own.data());
  if (through_legacy) launch_on(nullptr, PtxKernel(""), nullptr);
  launch_on(call.stream, strided(load), call.own.data());
  CHECK(call.is_clean() == through_legacy);
}

TEST_CASE("each host thread has a default stream of its own") {
  const Call call(cudaStreamDefault);
  const auto fill = [&] { PER_THREAD(cudaMemsetAsync, _ptsz)(call.own.data(), 0, 4, nullptr); };
  fill();
  SECTION("which orders its own work") {
    fill();
    launch_on(cudaStreamPerThread, strided(load), call.own.data());
    CHECK(call.is_clean());
  }
  SECTION("and not another thread's") {
    std::thread(fill).join();
    CHECK(holds(call.message(), "wait for cudaMemsetAsync on a per-thread default stream"));
  }
  SECTION("nor the caller's stream") {
    launch_on(call.stream, strided(load), call.own.data());
    CHECK_FALSE(call.is_clean());
  }
}

TEST_CASE("a fill on the default stream does not come before a non-blocking stream's kernel") {
  const Call call;
  RUNTIME(opsweep_sim_name_allocation)(call.own.data(), "scratch");
  const bool on_callers = GENERATE(false, true);
  RUNTIME(cudaMemsetAsync)(call.own.data() + 3, 0, 4, on_callers ? call.stream : nullptr);
  launch_on(call.stream, strided(add), call.own.data(), 32);
  if (on_callers) {
    CHECK(call.is_clean());
  } else {
    CHECK(holds(call.message(),
                "thread (3,0,0) of block (0,0,0) atomically updated 4 bytes at "
                "byte 12 of scratch"));
  }
}

TEST_CASE("a copy is checked at both ends, and a 2D one row by row") {
  const Call call;
  int value = 0;
  SECTION("a blocking copy still does not wait for a non-blocking stream") {
    RUNTIME(cudaMemcpy)(&value, call.input.data(), 4, cudaMemcpyDeviceToHost);
    CHECK(holds(call.message(), "cudaMemcpy read 4 bytes at element 0 of input a"));
  }
  SECTION("the gaps between rows are not touched") {
    const int column = GENERATE(0, 1);
    launch_on(new_stream(), strided(load, 8), call.own.data() + column, 32);
    RUNTIME(cudaMemcpy2DAsync)
    (call.own.data(), 8, call.input.data(), 4, 4, 32, cudaMemcpyDeviceToDevice, call.stream);
    CHECK(call.is_clean() == (column == 1));
  }
}

TEST_CASE("stream-ordered memory is usable only between its allocation and its release") {
  const Call call;
  cudaStream_t side = new_stream();
  void* memory = nullptr;
  const int missing = GENERATE(0, 1, 2);
  expect_success(RUNTIME(cudaMallocAsync)(&memory, 64, call.stream));
  if (missing != 1) order_streams(call.stream, side);
  launch_on(side, strided(store), memory);
  if (missing != 2) order_streams(side, call.stream);
  expect_success(RUNTIME(cudaFreeAsync)(memory, call.stream));
  if (missing == 0) CHECK(call.is_clean());
  if (missing == 1) CHECK(holds(call.message(), "does not wait for cudaMallocAsync"));
  if (missing == 2) CHECK(holds(call.message(), "cudaFreeAsync freed 64 bytes"));
}

TEST_CASE("order is kept across more work than the queue holds") {
  const Call call;
  cudaStream_t side = new_stream();
  const bool is_ordered = GENERATE(false, true);
  launch_on(side, strided(store), call.own.data());
  if (is_ordered) order_streams(side, call.stream);
  for (int i = 0; i < 5000; ++i) RUNTIME(cudaMemsetAsync)(call.output.data(), 0, 4, call.stream);
  launch_on(call.stream, strided(load), call.own.data());
  CHECK(call.is_clean() == is_ordered);
}

}  // namespace wrong_stream_test
