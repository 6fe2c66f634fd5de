// Garbage is a fault once it reaches an output, an address or a branch, and not before.
#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace uninitialised_test {
namespace {

const Verdicts garbage{"uninitialized_read"};
const std::string load = "\n.loc 1 3 0\n ld.shared.u32 %r2, [%own];\n.loc 1 5 0\n";
const std::string store = "st.u32 [%mine], %r2;";

}  // namespace

TEST_CASE("garbage in an output names the read and the store") {
  const Outcome outcome = run_checked({load + "add.u32 %r2, %r2, 1;" + store});
  REQUIRE(outcome.faults.size() == 1);
  CHECK(
      outcome.faults[0].message ==
      "thread (0,0,0) of block (0,0,0) wrote element 0 of output y, which has 16384, from what "
      "thread (0,0,0) of block (0,0,0) read at byte 0 of shared variable s, which has 4096 bytes, "
      "where nothing had been written");
  CHECK(outcome.faults[0].line == 5);
  CHECK(outcome.faults[0].other_line == 3);
}

TEST_CASE("garbage may be loaded, copied and dropped") {
  CHECK(verdicts({load + store}) == garbage);
  CHECK(verdicts({"st.shared.u32 [%own], 1;" + load + store}) == clean);
  CHECK(verdicts({load + "st.shared.u32 [%own+256], %r2;"}) == clean);
  CHECK(verdicts({load + "setp.gt.u32 %p0, %t, 99; selp.b32 %r2, %r2, 4, %p0;" + store}) == clean);
  CHECK(verdicts({load + store + "st.u32 [%mine], 4;"}) == clean);
}

TEST_CASE("garbage is followed bit by bit") {
  const std::string half_set = "st.shared.u16 [%own], 5;" + load;
  CHECK(verdicts({half_set + "and.b32 %r2, %r2, 0xffff;" + store}) == clean);
  CHECK(verdicts({half_set + "shr.b32 %r2, %r2, 8;" + store}) == garbage);
}

TEST_CASE("garbage is followed through memory, shuffles and atomics") {
  CHECK(verdicts({load + "st.shared.u32 [%own+256], %r2; bar.sync 0; ld.shared.u32 %r2, [s+256];" +
                  store}) == garbage);
  CHECK(verdicts({"@!%first st.shared.u32 [%own], 1;" + load +
                  "shfl.sync.idx.b32 %r2, %r2, 0, 31, -1; @!%first " + store}) == garbage);
  CHECK(verdicts({"red.shared.add.u32 [%own], 1;" + load + store}) == garbage);
}

TEST_CASE("garbage may not choose an address or a branch") {
  CHECK(verdicts({load + "shr.u32 %r2, %r2, 24; and.b32 %r2, %r2, 4; add.u32 %r2, %r2, %own;"
                         "ld.shared.u32 %r3, [%r2];"}) == garbage);
  const std::string test_for_zero =
      load + "setp.eq.u32 %p0, %r2, 0; @%p0 bra done; st.u32 [%mine], 1; done:";
  // This test shows garbage only when the shadow's garbage byte is zero.
  CHECK(run_checked({test_for_zero}, 0, 2).faults.at(0).message.find("branched on") !=
        std::string::npos);
  CHECK(verdicts({"st.shared.u32 [%own], 1;" + test_for_zero}) == clean);
}

TEST_CASE("a branch on garbage that only computes makes its results garbage") {
  const std::string select =
      load + "mov.u32 %r3, 5; setp.eq.u32 %p0, %r2, 0; @%p0 bra done; add.u32 %r3, %t, 9; done:";
  CHECK(verdicts({select + "setp.gt.u32 %p1, %t, 99; @%p1 st.u32 [%mine], %r3;"}) == clean);
  CHECK(run_checked({select + "st.u32 [%mine], %r3;"}, 0, 2).faults.at(0).other_line == 3);
  // A load there might fault, whatever becomes of its value.
  const std::string gather =
      load + "setp.lt.s32 %p0, %r2, 0; @%p0 bra done; ld.u32 %r3, [%mine]; done:";
  CHECK(run_checked({gather}).faults.at(0).kind == "uninitialized_read");
}

TEST_CASE("garbage outlives a long loop, in a register or in local memory") {
  const auto after_loop = [](const std::string& before, const std::string& after) {
    return verdicts({".local .align 8 .b8 array[8];" + load + before +
                         "mov.u32 %r3, 0; again: add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 99;"
                         "@%p0 bra again;" +
                         after + store,
                     40});
  };
  const std::string reload = "ld.local.u32 %r2, [array+4];";
  CHECK(after_loop("", "") == garbage);
  CHECK(after_loop("", "setp.gt.u32 %p1, %t, 99; @%p1 mov.u32 %r2, 1;") == garbage);
  CHECK(after_loop("", "mov.u32 %r2, 1;") == clean);
  CHECK(after_loop("", reload) == garbage);
  CHECK(after_loop("st.local.v2.u32 [array], {1, %r2};", reload) == garbage);
  CHECK(after_loop("st.local.v2.u32 [array], {1, 2};", reload) == clean);
  CHECK(after_loop("st.local.v2.u32 [array], {1, 2};", "ld.shared.u32 %r4, [s];" + reload) ==
        clean);
}

TEST_CASE("some garbage gets through a maximum and through a minimum") {
  CHECK(verdicts({load + "max.f32 %r2, %r2, 1.0;" + store}).contains("uninitialized_read"));
  CHECK(verdicts({load + "min.f32 %r2, %r2, -1.0;" + store}).contains("uninitialized_read"));
}

TEST_CASE("local memory and registers start as garbage") {
  const std::string array = ".local .align 4 .b8 array[16]; st.local.u32 [array], 1;";
  CHECK(verdicts({array + "ld.local.u32 %r2, [array];" + store}) == clean);
  CHECK(verdicts({array + "ld.local.u32 %r2, [array+4];" + store}) == garbage);
  const std::string set_by_most = "@%first bra skip; mov.u32 %r2, 1; skip:";
  CHECK(verdicts({set_by_most + "@!%first " + store}) == clean);
  CHECK(verdicts({set_by_most + store}) == garbage);
}

TEST_CASE("an allocation is garbage until a kernel, a copy or a fill writes it") {
  const auto faults = [](const auto& prepare) {
    const Case run({.garbage = 2});
    void* fresh = nullptr;
    expect_success(RUNTIME(cudaMalloc)(&fresh, 64));
    prepare(fresh);
    expect_success(
        PtxKernel("ld.u32 %r2, [%base+4]; setp.eq.u32 %p0, %r2, 0; @%p0 exit;").run(fresh));
    return run.reports("uninitialized_read").size();
  };
  const uint64_t words = 0;
  CHECK(faults([](void*) {}) == 1);
  CHECK(faults([](void* fresh) { RUNTIME(cudaMemset)(fresh, 0, 4); }) == 1);
  CHECK(faults([](void* fresh) { RUNTIME(cudaMemset)(fresh, 0, 8); }) == 0);
  CHECK(faults([&](void* fresh) {
          RUNTIME(cudaMemcpy)(fresh, &words, 8, cudaMemcpyHostToDevice);
        }) == 0);
  CHECK(faults([](void* fresh) { PtxKernel("st.u32 [%base+4], 3;").launch(fresh); }) == 0);
  CHECK(faults([](void* fresh) {
          RUNTIME(cudaMemcpy)(fresh, static_cast<char*>(fresh) + 8, 8, cudaMemcpyDeviceToDevice);
        }) == 1);
}

TEST_CASE("what an output held may be put back, but not added to") {
  const auto faults = [](const std::string& change) {
    const Buffer<uint32_t> output(4);
    const Case run({.regions = {{"output y", output.data(), 16, 4, 0, 1}}});
    expect_success(
        PtxKernel("ld.v2.u32 {%r2, %r3}, [%base];" + change + "st.v2.u32 [%base], {%r2, %r3};")
            .run(output.data()));
    RUNTIME(opsweep_sim_end)();
    return run.reports("uninitialized_read").size();
  };
  CHECK(faults("mov.u32 %r2, 1;") == 0);
  CHECK(faults("add.u32 %r2, %r2, 1;") == 1);
}

TEST_CASE("a shuffle from a lane that takes no part is a fault once its value is used") {
  const std::string shuffle = "shfl.sync.down.b32 %r2, %t, 4, 31, -1;";
  CHECK(verdicts({shuffle + store, 32}) == clean);
  CHECK(verdicts({shuffle + store, 8}) == Verdicts{"bad_sync"});
  CHECK(verdicts({shuffle + "@%first " + store, 8}) == clean);
  CHECK(run_checked({shuffle + store, 8})
            .faults.at(0)
            .message.ends_with(
                "shuffled from lane 8, which is in the mask 0xffffffff but is not running"));
}

}  // namespace uninitialised_test
