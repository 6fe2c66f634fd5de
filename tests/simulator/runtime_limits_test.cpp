// Each architecture's limits and attributes, and the launches that it refuses.
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>

#include "tests/simulator/support/streams.hpp"
#include "tests/support/catch.hpp"

namespace runtime_limits_test {
namespace {

PtxKernel kernel_for(const std::string& target, const std::string& directives = "") {
  return PtxKernel(PtxKernel::Module{".version 8.0\n.target " + target +
                                     "\n.address_size 64\n.visible .entry k(.param .u64 p) " +
                                     directives + " { ret; }\n"});
}

int attribute_of(cudaDeviceAttr attribute) {
  int value = -1;
  expect_success(RUNTIME(cudaDeviceGetAttribute)(&value, attribute, 0));
  return value;
}

cudaError_t launch_with(const cudaLaunchAttribute& attribute) {
  void* pointer = nullptr;
  void* arguments[] = {static_cast<void*>(&pointer)};
  const cudaLaunchConfig_t config{2, 1, 0, nullptr, const_cast<cudaLaunchAttribute*>(&attribute),
                                  1};
  return RUNTIME(cudaLaunchKernelExC)(&config, kernel_for("sm_80").function(), arguments);
}

// An sm_80 whose ptxas is a script that prints this report. The product's tests use the real one.
class WithReport {
 public:
  explicit WithReport(const std::string& report) {
    std::filesystem::create_directories(folder_);
    std::ofstream(program_) << "#!/bin/sh\necho \"entry function 'k'\"\necho '" << report << "'\n";
    std::filesystem::permissions(program_, std::filesystem::perms::owner_all);
    runs = 0;
    const std::string cache = folder_ + "/cache";
    device_.emplace(OpsweepSimDevice{80, program_.c_str(), cache.c_str(),
                                     [](int is_running) { runs += is_running; }});
  }
  WithReport(const WithReport&) = delete;
  WithReport& operator=(const WithReport&) = delete;
  ~WithReport() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  static inline int runs = 0;

 private:
  std::string folder_ = OPSWEEP_SIM_PLUGINS "/ptxas-" + std::to_string(getpid());
  std::string program_ = folder_ + "/ptxas";
  std::optional<OnDevice> device_;
};

}  // namespace

TEST_CASE("each architecture has its own limits") {
  const auto [architecture, shared_kib, threads] =
      GENERATE(table<int, int, int>({{80, 163, 2048}, {89, 99, 1536}, {90, 227, 2048}}));
  const OnDevice device(architecture);
  const Case run;
  cudaDeviceProp properties{};
  expect_success(RUNTIME(cudaGetDeviceProperties)(&properties, 0));
  CHECK(properties.major * 10 + properties.minor == architecture);
  CHECK(properties.cooperativeLaunch == 1);
  CHECK(attribute_of(cudaDevAttrCooperativeLaunch) == 1);
  CHECK(attribute_of(cudaDevAttrMaxThreadsPerMultiProcessor) == threads);
  CHECK(attribute_of(cudaDevAttrMaxSharedMemoryPerBlockOptin) == shared_kib << 10);
  CHECK(attribute_of(cudaDevAttrClusterLaunch) == (architecture == 90 ? 1 : 0));

  const PtxKernel kernel = kernel_for("sm_80");
  const auto opt_in = [&](int bytes) {
    return RUNTIME(cudaFuncSetAttribute)(kernel.function(),
                                         cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  };
  CHECK(opt_in((shared_kib << 10) + 1) == cudaErrorInvalidValue);
  CHECK(opt_in(shared_kib << 10) == cudaSuccess);
  CHECK(kernel.run(nullptr, 1, 1, shared_kib << 10) == cudaSuccess);
}

TEST_CASE("an architecture that is unknown, or too old for the code, is refused") {
  CHECK_THROWS(OnDevice(86));
  const OnDevice device(89);
  const Case run;
  CHECK(kernel_for("sm_86").run(nullptr) == cudaSuccess);
  CHECK(kernel_for("sm_90").run(nullptr) == cudaErrorNoKernelImageForDevice);
  CHECK(run.faults() ==
        "wrong_target: kernel k was compiled for sm_90, which the simulator's sm_89 cannot run");
}

TEST_CASE("registers limit a block as they are allocated: by eights, in four partitions") {
  // 65 registers count as 72, and 7 such warps fit in a partition. 81 count as 88, and 5 fit.
  const auto [registers, most] =
      GENERATE(table<int, unsigned>({{64, 1024}, {65, 896}, {81, 640}, {255, 256}}));
  const WithReport device("Used " + std::to_string(registers) + " registers");
  const Case run;
  const PtxKernel kernel = kernel_for("sm_80");
  CHECK(kernel.run(nullptr, 256) == cudaSuccess);
  CHECK(WithReport::runs == 0);
  CHECK(kernel.run(nullptr, most) == cudaSuccess);
  if (most < 1024) CHECK(kernel.run(nullptr, most + 1) == cudaErrorLaunchOutOfResources);

  cudaFuncAttributes attributes{};
  int blocks = 0;
  expect_success(RUNTIME(cudaFuncGetAttributes)(&attributes, kernel_for("sm_80").function()));
  RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(&blocks, kernel.function(), 128, 0);
  CHECK(attributes.numRegs == registers);
  CHECK(attributes.maxThreadsPerBlock == int(most));
  CHECK(blocks == int(most) / 128);
  CHECK(WithReport::runs == 1);  // the second kernel has the same text

  void* pointer = nullptr;
  void* arguments[] = {static_cast<void*>(&pointer)};
  const auto cooperate = [&](int grid) {
    return RUNTIME(cudaLaunchCooperativeKernel)(kernel.function(), grid, 128, arguments, 0,
                                                nullptr);
  };
  const int capacity = blocks * attribute_of(cudaDevAttrMultiProcessorCount);
  CHECK(cooperate(capacity) == cudaSuccess);
  CHECK(cooperate(capacity + 1) == cudaErrorCooperativeLaunchTooLarge);
}

TEST_CASE("a large block gets no verdict without a count, unless ptxas must make it fit") {
  const WithReport device("ptxas fatal   : no luck");
  const Case run;
  CHECK(kernel_for("sm_80", ".maxntid 1024").run(nullptr, 1024) == cudaSuccess);
  CHECK(kernel_for("sm_80", ".maxntid 1024 .maxnreg 99").run(nullptr, 1024) ==
        cudaErrorNotSupported);
  CHECK(run.faults() ==
        "unsimulated: a kernel whose registers it cannot count (fatal   : no luck)");
}

TEST_CASE("an attribute that is not simulated is named as it is written") {
  const OnDevice device(90);
  const Case run;
  cudaLaunchAttribute event{};
  event.id = cudaLaunchAttributeLaunchCompletionEvent;
  int value = 0;
  CHECK(launch_with(event) == cudaErrorNotSupported);
  RUNTIME(cudaDeviceGetAttribute)(&value, cudaDevAttrMaxTexture1DWidth, 0);
  RUNTIME(cudaStreamWaitEvent)(nullptr, record_event(nullptr), cudaEventWaitExternal);
  CHECK(run.faults() ==
        "unsimulated: a launch with cudaLaunchAttributeLaunchCompletionEvent\n"
        "unsimulated: cudaDeviceGetAttribute with cudaDevAttrMaxTexture1DWidth\n"
        "unsimulated: cudaStreamWaitEvent with cudaEventWaitExternal");
}

TEST_CASE("a flag that the runtime does not have is an invalid value") {
  const Case run;
  void* pointer = nullptr;
  cudaEvent_t event = nullptr;
  const cudaStreamAttrValue value{};
  cudaLaunchAttribute for_streams{};
  for_streams.id = cudaLaunchAttributeSynchronizationPolicy;
  for (const cudaError_t error :
       {RUNTIME(cudaMallocManaged)(&pointer, 4, 0), RUNTIME(cudaHostAlloc)(&pointer, 4, 8),
        RUNTIME(cudaEventCreateWithFlags)(&event, cudaEventInterprocess),
        RUNTIME(cudaEventRecordWithFlags)(record_event(nullptr), nullptr, 2),
        RUNTIME(cudaSetDeviceFlags)(cudaDeviceScheduleSpin | cudaDeviceScheduleYield),
        RUNTIME(cudaStreamSetAttribute)(nullptr, cudaLaunchAttributeCooperative, &value),
        launch_with(for_streams)}) {
    CHECK(error == cudaErrorInvalidValue);
  }
  CHECK(run.faults().empty());
}

}  // namespace runtime_limits_test
