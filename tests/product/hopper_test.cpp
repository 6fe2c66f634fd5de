// Asynchronous pipelines on the simulator's sm_90: tests/faults/hopper/ and the built-in matmul.
#include "tests/support/bench.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::hopper_test {
namespace {

struct Row {
  std::string kernel;
  Cause cause;
  std::string says;
};

const std::vector<Row> mistakes{
    {"fuser_3561", Cause::race, "wgmma.wait_group"},
    {"fuser_3865", Cause::race, "wgmma"},
    {"deepgemm_449", Cause::race, "wgmma.wait_group"},
    {"deepgemm_343", Cause::race, "as its tensor map"},
    {"reuses_stored_tile", Cause::race, "cp.async.bulk.wait_group"},
    {"waits_in_other_thread", Cause::race, "in that thread"},
    {"reads_tile_early", Cause::race, "wait on"},
    {"reads_sums_early", Cause::race, "wgmma.wait_group"},
    {"unfenced_wgmma", Cause::race, "wgmma.fence"},
    {"unfenced_store", Cause::race, "fence.proxy.async"},
    {"flashkda_24", Cause::race, "fence.proxy.async"},
    {"deepep_642", Cause::race, "fence.proxy.async"},
    {"unacquired_map", Cause::race, "fence.proxy.tensormap"},
    {"tilelang_2379", Cause::misaligned, "align the tile to 1024 bytes"},
    {"tilelang_2528", Cause::misaligned, "128"},
    {"cccl_5456", Cause::race, "griddepcontrol.wait"},
    {"peer_not_started", Cause::bad_sync, "start"},
    {"peer_exits", Cause::bad_sync, "exit"},
    {"peer_not_ready", Cause::bad_sync, "mbarrier"},
    {"unfenced_init", Cause::bad_sync, "fence.mbarrier_init"},
    {"peer_unsynced", Cause::race, "barrier"},
    {"cutlass_2007", Cause::bad_sync, "for ever for setmaxnreg"},
    {"mirage_705", Cause::bad_sync, "expect_tx announced"},
    {"wrong_parity", Cause::bad_sync, "parity"},
    {"flash_attention_2250", Cause::wrong_value, "error bound"},
    {"barrier_skips_copy", Cause::race, "mbarrier"},
    {"barrier_skips_readers", Cause::race, "barrier"},
    {"pipeline_skips_wait", Cause::race, "wait"}};

// Each shows at one line, with nothing that it conflicts with.
const std::set<std::string> at_one_line{"peer_not_started", "tilelang_2528",
                                        "flash_attention_2250"};

Outcome sweep_on_hopper(const Project& project, const Words& more) {
  Words words{"run", "--device", "sim:sm_90", "--seed", "1"};
  words.insert(words.end(), more.begin(), more.end());
  return project.opsweep(words);
}

TEST_CASE("each mistake of a pipeline is named with its lines, and its seed file replays") {
  const Project project;
  for (const Row& row : mistakes) {
    const Outcome outcome =
        sweep_on_hopper(project, {"--impl", OPSWEEP_HOPPER_FAULTS, "--kernel", row.kernel});
    INFO(outcome.text);
    REQUIRE(outcome.code == 1);
    const Json& finding = outcome.kernel(row.kernel)["findings"].at(0);
    CHECK(finding["cause"] == name_of(row.cause));
    CHECK(has(finding["message"], row.says));
    CHECK(finding.contains("other_source") != at_one_line.contains(row.kernel));
    for (int time = 0; time < 3; ++time)
      CHECK(project.shell(finding["replay"]).causes(row.kernel).contains(name_of(row.cause)));
  }
}

TEST_CASE("each mistake of a pipeline is caught under 20 sweep seeds") {
  const Device device = open_device("sim:sm_90");
  Catalogue catalogue = built_in_catalogue();
  const auto kernels = load_kernels({OPSWEEP_HOPPER_FAULTS}, {}, device, 30, catalogue);
  AdaptiveTimeout timeout{30, 30};
  for (const KernelEntry& kernel : kernels) {
    if (kernel.name.ends_with("_ok")) continue;
    const auto row = std::ranges::find(mistakes, kernel.name, &Row::kernel);
    REQUIRE(row != mistakes.end());
    Checker checker(kernel, device, timeout);
    for (std::uint64_t seed = 1; seed <= 20; ++seed) {
      CAPTURE(kernel.name, seed);
      CHECK(is_caught(checker, seed, row->cause));
    }
  }
}

TEST_CASE("the correct pipelines pass") {
  const Outcome outcome =
      sweep_on_hopper(Project(), {"--impl", OPSWEEP_HOPPER_FAULTS, "--kernel", "*_ok"});
  INFO(outcome.text);
  CHECK(outcome.code == 0);
}

TEST_CASE("a finding inside a wrapper gives the callers of both its lines") {
  const Outcome outcome =
      sweep_on_hopper(Project(), {"--impl", OPSWEEP_HOPPER_FAULTS, "--kernel", "fuser_3561"});
  CHECK(has(outcome.text, "other line called from"));
}

TEST_CASE("the mistakes with libcu++'s barriers are caught on sm_80 too") {
  for (const char* kernel : {"barrier_skips_copy", "barrier_skips_readers", "pipeline_skips_wait"})
    CHECK(Project().sweep(kernel).causes(kernel).contains("race"));
}

TEST_CASE("the built-in matmul for sm_90a passes there, and is left out elsewhere") {
  const Project project;
  const Outcome outcome = sweep_on_hopper(project, {"--kernel", "matmul_hopper", "--cases", "48"});
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(outcome.results["kernels"].size() == 2);
  CHECK(!has(project.opsweep({"run", "matmul", "--cases", "1"}).results.dump(), "matmul_hopper"));
  CHECK(has(project.opsweep({"list", "matmul"}).text, "matmul_hopper"));
  CHECK(has(project.opsweep({"run", "--kernel", "matmul_hopper"}).text, "--device sim:sm_90"));
  CHECK(project.opsweep({"doctor", "--device", "sim:sm_90", "--kernel", "matmul_hopper"}).code ==
        0);
}

TEST_CASE("a source file is built for sm_90a, and may link the driver for its tensor maps") {
  const Project project;
  const std::string source = project.write("map.cu", R"(
    #include <cuda.h>
    #include <opsweep/kernel.hpp>
    __global__ void floor_kernel(const float* x, float* y, long n) {
      asm volatile("wgmma.fence.sync.aligned;");
      for (long i = threadIdx.x; i < n; i += blockDim.x) y[i] = floorf(x[i]);
    }
    template <unsigned box>
    void launch(opsweep::Call& call) {
      const cuuint64_t size = 64, stride = 0;
      const cuuint32_t boxes = box, step = 1;
      CUtensorMap map;
      if (cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, nullptr, &size, &stride,
                                 &boxes, &step, {}, {}, {}, {}) != CUDA_SUCCESS)
        throw std::runtime_error("no map");
      floor_kernel<<<1, 128, 0, call.stream()>>>(
          call.input(0).data<float>(), call.output(0).data<float>(), call.input(0).size());
    }
    OPSWEEP_KERNEL("right", "floor", "f32", launch<256>);
    OPSWEEP_KERNEL("wide", "floor", "f32", launch<260>);)");
  const Outcome outcome =
      sweep_on_hopper(project, {"--impl", source, "--nvcc-flag=-lcuda", "--cases", "8"});
  INFO(outcome.text);
  CHECK(outcome.kernel("right")["status"] == "pass");
  CHECK(outcome.causes("wide") == std::set<std::string>{"launch_error"});
  CHECK(has(outcome.text, "boxDim[0] must be from 1 to 256, and is 260"));
}

}  // namespace
}  // namespace opsweep::test::hopper_test
