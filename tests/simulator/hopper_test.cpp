// Single instructions and launches of sm_90. tests/product/hopper_test.cpp has whole pipelines.
#include <cuda.h>

#include <numeric>

#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace hopper_test {
namespace {

using Words = std::vector<uint32_t>;

Words first_words(const CheckedKernel& kernel, size_t count) {
  const Outcome outcome = run_checked(kernel);
  for (const Report& fault : outcome.faults) FAIL(fault.message);
  return {outcome.output.begin(), outcome.output.begin() + long(count)};
}

std::string first_fault(const CheckedKernel& kernel) {
  const Outcome outcome = run_checked(kernel);
  return outcome.faults.empty() ? "" : outcome.faults[0].kind + ": " + outcome.faults[0].message;
}

// Stores whether the phase of that parity is over.
std::string test_phase(int parity, int word) {
  return "mbarrier.test_wait.parity.shared.b64 %p0, [s], " + std::to_string(parity) +
         "; selp.b32 %r0, 1, 0, %p0; st.b32 [%base+" + std::to_string(4 * word) + "], %r0;";
}

struct MapRequest {
  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  cuuint32_t rank = 2;
  size_t offset = 0;
  cuuint64_t sizes[2] = {64, 64}, stride = 256;
  cuuint32_t box[2] = {32, 8}, steps[2] = {1, 1};
  CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
};

std::string refusal_of(const MapRequest& r) {
  const Case run;
  const Buffer<char> tensor(16384);
  CUtensorMap map;
  const CUresult result = RUNTIME(cuTensorMapEncodeTiled)(
      &map, r.type, r.rank, tensor.data() + r.offset, r.sizes, &r.stride, r.box, r.steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      r.fill);
  CHECK(result == (run.faults().empty() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE));
  return run.faults();
}

std::string refusal_of_cluster(unsigned grid, unsigned blocks) {
  const Case run;
  void* pointer = nullptr;
  void* arguments[] = {static_cast<void*>(&pointer)};
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {blocks, 1, 1};
  const cudaLaunchConfig_t config{grid, 1, 0, nullptr, &cluster, 1};
  const cudaError_t error =
      RUNTIME(cudaLaunchKernelExC)(&config, PtxKernel("").function(), arguments);
  CHECK(error == (run.faults().empty() ? cudaSuccess : cudaErrorInvalidClusterSize));
  return run.faults();
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_CASE("an mbarrier's phase ends when both its arrivals and its bytes are in") {
  const OnDevice device(90);
  const std::string body = "mbarrier.init.shared.b64 [s], 2;" + test_phase(1, 0) +
                           "mbarrier.arrive.expect_tx.shared.b64 _, [s], 32;" + test_phase(0, 1) +
                           "mbarrier.arrive_drop.shared.b64 _, [s];" + test_phase(0, 2) +
                           "mbarrier.complete_tx.shared.b64 [s], 32;" + test_phase(0, 3) +
                           "mbarrier.arrive.shared.b64 _, [s];" + test_phase(1, 4);
  CHECK(first_words({body, 1}, 5) == Words{1, 0, 0, 1, 1});
}

TEST_CASE("an mbarrier that is not set up, or gets too many arrivals, is a fault") {
  const OnDevice device(90);
  const std::string init = "mbarrier.init.shared.b64 [s], 1;";
  const std::string arrive = "mbarrier.arrive.shared.b64 _, [s];";
  CHECK(first_fault({init + arrive, 1}).empty());
  CHECK(has(first_fault({arrive, 1}), "mbarrier.init"));
  CHECK(has(first_fault({init + "mbarrier.inval.shared.b64 [s];" + arrive, 1}), "bad_sync"));
  CHECK(has(first_fault({init + "mbarrier.arrive.shared.b64 _, [s], 2;", 1}), "is too low"));
}

TEST_CASE("a bulk copy lands at a moment that the schedule chooses, and by its wait") {
  const OnDevice device(90);
  const std::string body = R"(
    mbarrier.init.shared.b64 [s], 1; mbarrier.arrive.expect_tx.shared.b64 _, [s], 16;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s+16], [%base+64], 16, [s];
    )" + test_phase(0, 0) + R"(
    again: mbarrier.try_wait.parity.shared.b64 %p0, [s], 0; @!%p0 bra again;
    ld.shared.b32 %r0, [s+16]; add.u32 %r0, %r0, 7; st.b32 [%base+4], %r0;)";
  std::set<Words> outputs;
  for (int schedule = 0; schedule < 13; ++schedule) {
    const Outcome outcome = run_checked({body, 1}, schedule);
    REQUIRE(outcome.faults.empty());
    CHECK(outcome.output == run_checked({body, 1}, schedule).output);
    outputs.insert({outcome.output[0], outcome.output[1]});
  }
  CHECK(outputs == std::set<Words>{{0, 7}, {1, 7}});
}

TEST_CASE("the lanes of a warp may issue one bulk store, but not two to one place") {
  const OnDevice device(90);
  const auto stores_from = [](const std::string& source) {
    return CheckedKernel{R"(st.shared.b32 [%own], %t; fence.proxy.async; bar.sync 0;
      and.b32 %r0, %own, 0xfffffff0; cp.async.bulk.global.shared::cta.bulk_group [%base], [)" +
                             source +
                             "], 16; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
                         32};
  };
  CHECK(verdicts(stores_from("s")) == clean);
  CHECK(first_words(stores_from("s"), 4) == Words{0, 1, 2, 3});
  CHECK(first_fault(stores_from("%r0")).starts_with("race"));
}

TEST_CASE("bulk reductions and vector atomics add up from many blocks with no race") {
  const OnDevice device(90);
  const CheckedKernel kernel{R"(st.shared.b32 [%own], %t; fence.proxy.async; bar.sync 0;
    @%first cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%base], [s], 16;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;
    red.global.add.v2.f32 [%base+16], {0f3f800000, 0f40000000};)",
                             32, 4};
  CHECK(verdicts(kernel) == clean);
  CHECK(first_words(kernel, 6) == Words{0, 4, 8, 12, 0x43000000, 0x43800000});
}

TEST_CASE("elect.sync picks one lane of its mask, and tells the others") {
  const OnDevice device(90);
  const Words got = first_words({R"(setp.lt.u32 %p1, %t, 4; @%p1 ret;
    elect.sync %r0|%p0, 0xfffffff0; selp.b32 %r1, 100, 0, %p0; add.u32 %r0, %r0, %r1;
    mad.wide.u32 %x0, %t, 4, %base; st.b32 [%x0], %r0;)",
                                 32},
                                32);
  CHECK(std::accumulate(got.begin(), got.end(), 0U) == 28 * 4 + 100);
  CHECK(got[4] == 104);
}

TEST_CASE("a tensor map that the driver would refuse is refused with the rule that it breaks") {
  const OnDevice device(90);
  CHECK(refusal_of({}).empty());
  CHECK(has(refusal_of({.rank = 6}), "tensorRank must be from 1 to 5"));
  CHECK(has(refusal_of({.offset = 8}), "globalAddress must be a multiple of 16"));
  CHECK(has(refusal_of({.sizes = {64, 0}}), "globalDim[1] must be from 1"));
  CHECK(has(refusal_of({.stride = 260}), "globalStrides[0] must be a multiple of 16"));
  CHECK(has(refusal_of({.box = {32, 257}}), "boxDim[1] must be from 1 to 256"));
  CHECK(has(refusal_of({.box = {6, 8}}), "a multiple of 16 bytes"));
  CHECK(has(refusal_of({.box = {64, 8}}), "at most the swizzle's 128 bytes"));
  CHECK(has(refusal_of({.steps = {1, 9}}), "elementStrides[1] must be from 1 to 8"));
  CHECK(has(refusal_of({.type = CU_TENSOR_MAP_DATA_TYPE_INT32,
                        .fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA}),
            "only a float type"));
}

TEST_CASE("a cluster that the driver would refuse is refused with the rule that it breaks") {
  const OnDevice device(90);
  CHECK(refusal_of_cluster(16, 8).empty());
  CHECK(has(refusal_of_cluster(16, 16), "at most 8 blocks"));
  CHECK(has(refusal_of_cluster(3, 2), "grid.x must be a multiple of cluster.x"));
}

}  // namespace hopper_test
