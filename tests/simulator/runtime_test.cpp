// The stand-in runtime is as strict as a GPU's.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace runtime_test {
namespace {

bool crashes_on_reading(const void* pointer) {
  const pid_t child = fork();
  if (child == 0) {
    std::signal(SIGSEGV, [](int) { _exit(1); });
    (void)*static_cast<const volatile char*>(pointer);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status != 0;
}

}  // namespace

TEST_CASE("the device is an sm_80 that says what it is") {
  cudaDeviceProp properties{};
  int major = 0;
  REQUIRE(RUNTIME(cudaGetDeviceProperties)(&properties, 0) == cudaSuccess);
  REQUIRE(RUNTIME(cudaDeviceGetAttribute)(&major, cudaDevAttrComputeCapabilityMajor, 0) ==
          cudaSuccess);
  CHECK(std::string(properties.name) == "opsweep simulator");
  CHECK(major == 8);
  CHECK(RUNTIME(cudaSetDevice)(1) == cudaErrorInvalidDevice);
  CHECK(RUNTIME(cudaGetLastError)() == cudaErrorInvalidDevice);
}

TEST_CASE("host code can read managed memory and not device memory") {
  const Case run;
  void* managed = nullptr;
  REQUIRE(RUNTIME(cudaMallocManaged)(&managed, 4, cudaMemAttachGlobal) == cudaSuccess);
  CHECK(PtxKernel("st.u32 [%base], 7;").run(managed) == cudaSuccess);
  CHECK(*static_cast<int*>(managed) == 7);
  CHECK_FALSE(crashes_on_reading(managed));
  CHECK(crashes_on_reading(Buffer<int>(1).data()));
}

TEST_CASE("a launch past a limit is refused at once, and does not break the device") {
  const Case run;
  const PtxKernel kernel("");
  SECTION("an empty grid") {
    CHECK(kernel.launch(nullptr, 256, 0) == cudaErrorInvalidConfiguration);
    CHECK(run.faults() ==
          "launch_error: a launch asked for grid (0,1,1) and block (256,1,1), but grid.x must be "
          "at least 1");
  }
  SECTION("too many rows") {
    CHECK(kernel.run(nullptr, 1, {1, 65535}) == cudaSuccess);
    CHECK(kernel.launch(nullptr, 1, {1, 65536}) == cudaErrorInvalidConfiguration);
  }
  SECTION("too many threads") {
    CHECK(kernel.run(nullptr, {32, 32}) == cudaSuccess);
    CHECK(kernel.launch(nullptr, {32, 33}) == cudaErrorInvalidConfiguration);
  }
  SECTION("more shared memory than was asked for") {
    CHECK(kernel.launch(nullptr, 1, 1, 50000) == cudaErrorInvalidValue);
    RUNTIME(cudaFuncSetAttribute)
    (kernel.function(), cudaFuncAttributeMaxDynamicSharedMemorySize, 50000);
    CHECK(kernel.run(nullptr, 1, 1, 50000) == cudaSuccess);
  }
  CHECK(run.reports("launch_error").size() == 1);
  CHECK(RUNTIME(cudaPeekAtLastError)() != cudaSuccess);
  CHECK(RUNTIME(cudaGetLastError)() != cudaSuccess);
  CHECK(RUNTIME(cudaGetLastError)() == cudaSuccess);
}

TEST_CASE("a kernel's fault surfaces at the next synchronisation and stays") {
  const Case run;
  void* pointer = nullptr;
  CHECK(PtxKernel("trap;").launch(nullptr) == cudaSuccess);
  CHECK(RUNTIME(cudaGetLastError)() == cudaSuccess);
  CHECK(RUNTIME(cudaStreamSynchronize)(nullptr) == cudaErrorLaunchFailure);
  CHECK(RUNTIME(cudaGetLastError)() == cudaErrorLaunchFailure);
  CHECK(RUNTIME(cudaMalloc)(&pointer, 4) == cudaErrorLaunchFailure);
  CHECK(run.faults() == "crash: thread (0,0,0) of block (0,0,0) executed a trap");
}

TEST_CASE("a copy must go in the direction that it states") {
  const Case run;
  const Buffer<int> buffer(std::vector{5});
  int value = 0;
  CHECK(RUNTIME(cudaMemcpy)(&value, buffer.data(), 4, cudaMemcpyDefault) == cudaSuccess);
  CHECK(value == 5);
  CHECK(RUNTIME(cudaMemcpy)(&value, buffer.data(), 4, cudaMemcpyHostToDevice) ==
        cudaErrorInvalidValue);
  CHECK(run.faults() ==
        "launch_error: cudaMemcpy was given a host pointer as its device destination");
  CHECK(RUNTIME(cudaMemset)(buffer.data(), 0, 5) == cudaErrorInvalidValue);
}

TEST_CASE("handles and pointers are valid only until they are given back") {
  const Case run;
  const Buffer<int> buffer(2);
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  REQUIRE(RUNTIME(cudaStreamCreate)(&stream) == cudaSuccess);
  REQUIRE(RUNTIME(cudaEventCreate)(&event) == cudaSuccess);
  CHECK(RUNTIME(cudaEventRecord)(event, stream) == cudaSuccess);
  CHECK(RUNTIME(cudaStreamDestroy)(stream) == cudaSuccess);
  CHECK(RUNTIME(cudaEventRecord)(event, stream) == cudaErrorInvalidResourceHandle);
  CHECK(RUNTIME(cudaFree)(buffer.data() + 1) == cudaErrorInvalidValue);
  CHECK(RUNTIME(cudaFree)(buffer.data()) == cudaSuccess);
  CHECK(RUNTIME(cudaFree)(buffer.data()) == cudaErrorInvalidValue);
}

TEST_CASE("occupancy is limited by threads and by shared memory") {
  const Case run;
  const PtxKernel kernel("");
  int blocks = 0;
  RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, kernel.function(), 256, 0);
  CHECK(blocks == 8);
  RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, kernel.function(), 256, 48 << 10);
  CHECK(blocks == 3);
}

TEST_CASE("calling cuBLAS or passing the memory limit gives no verdict") {
  const Case run;
  void* handle = nullptr;
  CHECK(reinterpret_cast<int (*)(void**)>(runtime_symbol("cublasCreate_v2"))(&handle) != 0);
  CHECK(RUNTIME(cudaMalloc)(&handle, size_t{1} << 40) == cudaErrorMemoryAllocation);
  CHECK(run.reports("unsimulated").size() == 2);
}

TEST_CASE("files with the same kernels each run their own") {
  const Evaluator first("mov.u32 d32, 1;");
  const Evaluator second("mov.u32 d32, 2;");
  const Case run;
  CHECK(second({{}})[0] == 2);
  CHECK(first({{}})[0] == 1);
}

}  // namespace runtime_test
