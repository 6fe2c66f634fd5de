// Divergence, barriers, and what the lanes of a warp do together.
#include <functional>

#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace threads_test {
namespace {

void check_block(const std::string& body, uint64_t threads,
                 const std::function<uint64_t(uint64_t)>& of_thread,
                 const std::string& declarations = "") {
  INFO(body);
  std::vector<uint64_t> expected(threads);
  for (uint64_t t = 0; t < threads; ++t) expected[t] = of_thread(t);
  CHECK(evaluate_block(body, threads, declarations) == expected);
}

const std::string odd_lanes = "and.b32 %r0, %t, 1; setp.eq.u32 %p0, %r0, 1;";

}  // namespace

TEST_CASE("lanes loop on their own and reconverge afterwards") {
  check_block(R"(
    mov.u32 %r0, 0; mov.u32 %r1, 0;
    again: add.u32 %r1, %r1, %r0; add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %t; @%p0 bra again;
    activemask.b32 %r2; popc.b32 %r2, %r2; mad.lo.u32 d32, %r2, 10000, %r1;)",
              40, [](uint64_t t) { return (t < 32 ? 320000 : 80000) + t * (t + 1) / 2; });
}

TEST_CASE("an indexed branch takes each lane to its own label") {
  check_block(R"(
    table: .branchtargets zero, one, two;
    rem.u32 %r0, %t, 3; mov.u32 d32, 0; brx.idx %r0, table;
    zero: add.u32 d32, d32, 1; one: add.u32 d32, d32, 1; two: add.u32 d32, d32, 1;)",
              32, [](uint64_t t) { return 3 - t % 3; });
}

TEST_CASE("each thread has its own local memory, also through a generic address") {
  check_block(R"(
    .local .align 16 .b8 array[32];
    mov.u64 %x0, array; add.u32 %r1, %t, 100;
    st.local.v4.u32 [array], {%t, 1, 2, 3}; st.local.v4.u32 [array+16], {4, 5, 6, %r1};
    and.b32 %r0, %t, 7; mad.wide.u32 %x0, %r0, 4, %x0; cvta.local.u64 %x0, %x0; ld.u32 d32, [%x0];)",
              64, [](uint64_t t) { return t % 8 == 0   ? t
                                          : t % 8 == 7 ? t + 100
                                                       : t % 8; });
}

TEST_CASE("shuffles respect their segments") {
  check_block("shfl.sync.down.b32 d32, %t, 3, 0x181f, -1;", 32,
              [](uint64_t t) { return t % 8 < 5 ? t + 3 : t; });
  check_block("shfl.sync.up.b32 %r0|%p0, %t, 2, 0, -1; selp.b32 d32, %r0, 99, %p0;", 32,
              [](uint64_t t) { return t < 2 ? 99 : t - 2; });
  check_block("shfl.sync.bfly.b32 d32, %t, 5, 31, -1;", 64, [](uint64_t t) { return t ^ 5; });
  check_block("shfl.sync.idx.b32 d32, %t, 1, 0x101f, -1;", 32,
              [](uint64_t t) { return t / 16 * 16 + 1; });
}

TEST_CASE("lanes meet at shuffles in different branches") {
  check_block(odd_lanes + R"(
    @%p0 bra odd; shfl.sync.bfly.b32 d32, %t, 1, 31, -1; bra done;
    odd: add.u32 %r1, %t, 100; shfl.sync.bfly.b32 d32, %r1, 1, 31, -1; done:)",
              32, [](uint64_t t) { return t % 2 == 0 ? t + 101 : t - 1; });
}

TEST_CASE("votes, matches and reductions cover their members only") {
  const std::string halves =
      odd_lanes + "setp.lt.u32 %p1, %t, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p1;";
  check_block(halves + "vote.sync.ballot.b32 d32, !%p0, %r1;", 32,
              [](uint64_t t) { return t < 16 ? 0x5555 : 0x55550000; });
  check_block(halves + "vote.sync.all.pred %p2, %p1, %r1; selp.b32 d32, 1, 0, %p2;", 32,
              [](uint64_t t) { return t < 16 ? 1 : 0; });
  check_block(halves + "redux.sync.add.s32 d32, %t, %r1;", 32,
              [](uint64_t t) { return t < 16 ? 120 : 376; });
  check_block(odd_lanes + "match.any.sync.b32 d32, %r0, 0xff;", 8,
              [](uint64_t t) { return 0x55 << t % 2; });
}

TEST_CASE("a barrier orders shared memory between warps and counts votes") {
  check_block(R"(
    mov.u32 %r1, s; mad.lo.u32 %r2, %t, 4, %r1; st.shared.u32 [%r2], %t;
    setp.lt.u32 %p0, %t, 70; bar.red.popc.u32 %r3, 0, %p0;
    mad.lo.s32 %r2, %t, -4, %r1; ld.shared.u32 %r2, [%r2+396]; mad.lo.u32 d32, %r3, 1000, %r2;)",
              100, [](uint64_t t) { return 70000 + 99 - t; }, ".shared .align 4 .b8 s[400];");
}

TEST_CASE("a barrier does not wait for threads that have exited") {
  check_block("setp.ge.u32 %p0, %t, 40; @%p0 exit; bar.sync 0; mov.u32 d32, 1;", 96,
              [](uint64_t t) { return t < 40 ? 1 : 0; });
}

TEST_CASE("a barrier for a stated number counts exited warps once no other is left") {
  const auto waiting_for = [](const std::string& count) {
    return "setp.ge.u32 %p0, %t, 64; @%p0 exit; bar.sync 1, " + count + "; mov.u32 d32, 1;";
  };
  check_block(waiting_for("96"), 96, [](uint64_t t) { return t < 64 ? 1 : 0; });
  CHECK_THROWS(evaluate_block(waiting_for("128"), 96));
}

TEST_CASE("lanes that spin on a lock let its holder go on") {
  check_block(R"(
    acquire: atom.cas.b32 %r0, [%base], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra acquire; membar.gl;
    ld.volatile.u32 %r1, [%base+4]; add.u32 %r1, %r1, 1; st.volatile.u32 [%base+4], %r1;
    membar.gl; atom.exch.b32 %r0, [%base], 0; bar.sync 0; ld.u32 d32, [%base+4];)",
              70, [](uint64_t) { return 70; });
}

TEST_CASE("threads that wait for each other for ever are a finding") {
  const Case run;
  SECTION("at two barriers") {
    CHECK(PtxKernel(odd_lanes + "@%p0 barrier.sync 0; @!%p0 barrier.sync 1;").run(nullptr, 64) !=
          cudaSuccess);
    CHECK(run.faults().starts_with(
        "bad_sync: thread (1,0,0) of block (0,0,0) waits for ever at a barrier"));
  }
  SECTION("at a barrier and a __syncwarp") {
    CHECK(PtxKernel(odd_lanes + "@%p0 barrier.sync 0; @!%p0 bar.warp.sync -1;").run(nullptr, 32) !=
          cudaSuccess);
    CHECK(run.faults() ==
          "bad_sync: thread (0,0,0) of block (0,0,0) waits for ever for lanes 0xaaaaaaaa of its "
          "member mask 0xffffffff");
  }
}

TEST_CASE("the step budget is for each block") {
  const PtxKernel kernel(
      ".loc 1 7 0\n mov.u32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 100; @%p0 "
      "bra again;",
      ".file 1 \"loop.cu\"");
  SECTION("within it") {
    const Case run({.step_budget = 1000});
    CHECK(kernel.run(nullptr, 32, 50) == cudaSuccess);
  }
  SECTION("past it") {
    const Case run({.step_budget = 1000});
    CHECK(kernel.run(nullptr, 256) == cudaErrorLaunchTimeout);
    REQUIRE(run.reports("timeout").size() == 1);
    CHECK(run.reports("timeout")[0].file == "loop.cu");
    CHECK(run.reports("timeout")[0].line == 7);
  }
}

}  // namespace threads_test
