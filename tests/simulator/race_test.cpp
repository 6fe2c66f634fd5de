// The race checker, on racy kernels and on their correctly ordered controls.
#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace race_test {
namespace {

const Verdicts racy{"race"};

// Each thread stores to its word of s, and then loads that of thread %t ^ distance.
std::string exchange(const std::string& between, int distance) {
  return "\n.loc 1 3 0\n st.shared.u32 [%own], %t;" + between +
         "\n.loc 1 5 0\n xor.b32 %r2, %own, " + std::to_string(4 * distance) +
         "; ld.shared.u32 %r3, [%r2];";
}

// Each block leaves a word and takes a ticket. The last to do so reads them all.
std::string last_block(const std::string& fence, const std::string& after_barrier = "") {
  return R"(
    mad.wide.u32 %x0, %b, 4, %base; add.u32 %r2, %b, 1;
    setp.eq.u32 %p0, %t, 40; @%p0 st.u32 [%x0+4], %r2;)" +
         fence + "bar.sync 0;" + after_barrier + R"(
    @%first atom.add.u32 %r3, [%base], 1; @%first st.shared.u32 [s], %r3; bar.sync 0;
    ld.shared.u32 %r3, [s]; mov.u32 %r4, %nctaid.x; add.u32 %r3, %r3, 1;
    setp.ne.u32 %p1, %r3, %r4; @%p1 exit;
    mad.wide.u32 %x0, %t, 4, %base; ld.u32 %r5, [%x0+4]; @%first st.u32 [%base], 0;)";
}

std::string locked_increment(const std::string& acquire, const std::string& release) {
  return "take: atom.cas.b32 %r2, [%base], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra take;" +
         acquire + "ld.u32 %r3, [%base+4]; add.u32 %r3, %r3, 1; st.u32 [%base+4], %r3;" + release +
         "atom.exch.b32 %r4, [%base], 0;";
}

}  // namespace

TEST_CASE("a race names both threads, the place and both lines") {
  const Outcome outcome = run_checked({exchange("", 1), 32});
  REQUIRE(outcome.faults.size() == 1);
  const Report& race = outcome.faults[0];
  CHECK(race.message ==
        "thread (0,0,0) of block (0,0,0) read 4 bytes at byte 4 of shared variable s, which has "
        "4096 bytes, after thread (1,0,0) of block (0,0,0) wrote it, with no __syncwarp between "
        "them");
  CHECK(race.file == "k.cu");
  CHECK(race.line == 5);
  CHECK(race.other_file == "k.cu");
  CHECK(race.other_line == 3);
}

TEST_CASE("warps need a barrier, and lanes a __syncwarp") {
  CHECK(verdicts({exchange("", 32)}) == racy);
  CHECK(verdicts({exchange("bar.warp.sync -1;", 32)}) == racy);
  CHECK(verdicts({exchange("bar.sync 0;", 32)}) == clean);
  CHECK(verdicts({exchange("", 1)}) == racy);
  CHECK(verdicts({exchange("membar.gl;", 1)}) == racy);
  CHECK(verdicts({exchange("bar.warp.sync -1;", 1)}) == clean);
}

TEST_CASE("a __syncwarp or a barrier orders its members only") {
  const std::string halves =
      "setp.lt.u32 %p0, %t, 16; selp.b32 %r4, 0xffff, 0xffff0000, %p0; bar.warp.sync %r4;";
  CHECK(verdicts({exchange(halves, 8), 32}) == clean);
  CHECK(verdicts({exchange(halves, 16), 32}) == racy);
  const std::string pairs = "shr.u32 %r4, %t, 6; add.u32 %r4, %r4, 1; bar.sync %r4, 64;";
  CHECK(verdicts({exchange(pairs, 32), 128}) == clean);
  CHECK(verdicts({exchange(pairs, 64), 128}) == racy);
}

TEST_CASE("arriving at a barrier publishes what came before, and no more") {
  const auto produce = [](const std::string& steps) {
    return "setp.lt.u32 %p0, %t, 32; @%p0 bra producer; bar.sync 1, 64;"
           "ld.shared.u32 %r2, [%own+-128]; exit; producer:" +
           steps;
  };
  CHECK(verdicts({produce("st.shared.u32 [%own], 1; bar.arrive 1, 64;")}) == clean);
  CHECK(verdicts({produce("bar.arrive 1, 64; st.shared.u32 [%own], 1;")}) == racy);
}

TEST_CASE("a shuffle orders a load before a store, but publishes no store") {
  const std::string shuffle = "shfl.sync.bfly.b32 %r4, %t, 1, 31, -1;";
  const std::string overwrite = "st.shared.u32 [%own], 99;";
  CHECK(verdicts({exchange(shuffle, 1)}) == racy);
  CHECK(verdicts({exchange("bar.sync 0;", 1) + overwrite}) == racy);
  CHECK(verdicts({exchange("bar.sync 0;", 1) + shuffle + overwrite}) == clean);
}

TEST_CASE("a word that all have read may not be reused without a barrier") {
  const std::string broadcast = "@%first st.shared.u32 [s], 1; bar.sync 0; ld.shared.u32 %r2, [s];";
  const std::string reuse = "@%first st.shared.u32 [s], 2;";
  CHECK(verdicts({broadcast + "bar.warp.sync -1;" + reuse, 256}) == racy);
  CHECK(verdicts({broadcast + "bar.sync 0;" + reuse, 256}) == clean);
}

TEST_CASE("threads may store one value to one place") {
  CHECK(verdicts({"st.u32 [%base], 7; ld.u32 %r2, [%base];", 64, 3}) == clean);
  CHECK(verdicts({"st.u32 [%base], %t;", 32}) == racy);
  CHECK(verdicts({"add.u32 %r2, %b, 1; st.u32 [%base], %r2;", 1, 2}) == racy);
  // But a warp that stores nothing must wait for those that do.
  CHECK(verdicts({"setp.lt.u32 %p0, %t, 32; @%p0 st.u32 [%base], 7; ld.u32 %r2, [%base];"}) ==
        racy);
}

TEST_CASE("a store needs its barrier even if it writes the value that is there") {
  const auto zeros_twice = [](const std::string& between) {
    return verdicts({"st.shared.u32 [%own], 0; bar.sync 0; st.shared.u32 [%own], 0;" + between +
                     "xor.b32 %r2, %own, 128; ld.shared.u32 %r3, [%r2];"});
  };
  CHECK(zeros_twice("") == racy);
  CHECK(zeros_twice("bar.sync 0;") == clean);
  CHECK(verdicts({"@%first st.u32 [%base], 0; bar.sync 0; red.add.u32 [%base], 0;", 32, 2}) ==
        racy);
  CHECK(verdicts({"st.u32 [%base], 1; bar.sync 0; st.u32 [%base], 1; ld.u32 %r2, [%base];", 64,
                  3}) == clean);
}

TEST_CASE("a load is still found when more come before the store than are logged") {
  const auto after_many_loads = [](int word) {
    return run_checked({R"(
      setp.eq.u32 %p1, %b, 1; @%p1 bra store;
      ld.u32 %r3, [%base+8]; mov.u32 %r2, 0;
      again: ld.u32 %r3, [%mine+32]; add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 9000; @%p0 bra again;
      exit; store: @%first st.u32 [%base+)" +
                            std::to_string(4 * word) + "], 1;",
                        32, 2})
        .faults.size();
  };
  CHECK(after_many_loads(2) == 1);
  CHECK(after_many_loads(8) == 1);
  CHECK(after_many_loads(3) == 0);
}

TEST_CASE("accesses of different widths race just where they overlap") {
  CHECK(verdicts({"cvt.u64.u32 %x0, %r0; add.u64 %x0, %x0, %base; st.u8 [%x0], 1;", 64, 2}) ==
        clean);
  const auto mixed = [](int byte) {
    return "@%first st.v4.u32 [%base], {1, 2, 3, -1}; setp.eq.u32 %p0, %t, 33; @%p0 ld.u8 %r2, "
           "[%base+" +
           std::to_string(byte) + "];";
  };
  CHECK(verdicts({mixed(15)}) == racy);
  CHECK(verdicts({mixed(16)}) == clean);
}

TEST_CASE("atomics race with plain accesses, and with each other only beyond their scope") {
  CHECK(verdicts({"red.add.u32 [%base], 1;", 64, 3}) == clean);
  CHECK(verdicts({"st.relaxed.gpu.u32 [%base], %t; ld.relaxed.gpu.u32 %r2, [%base];", 64, 3}) ==
        clean);
  CHECK(verdicts({"ld.u32 %r2, [%base]; add.u32 %r2, %r2, 1; st.u32 [%base], %r2;", 1, 2}) == racy);
  CHECK(verdicts({"red.cta.add.u32 [%base], 1;", 64, 1}) == clean);
  CHECK(verdicts({"red.cta.add.u32 [%base], 1;", 64, 2}) == racy);

  const std::string zero_first =
      "setp.eq.u32 %p0, %r0, 0; @%p0 st.u32 [%base], 100; bar.sync 0; red.add.u32 [%base], 1;";
  CHECK(verdicts({zero_first, 64, 1}) == clean);
  CHECK(verdicts({zero_first, 64, 2}) == racy);
  CHECK(verdicts({"atom.max.u32 %r2, [%base], %t; ld.u32 %r3, [%base];"}) == racy);
}

TEST_CASE("a compare-and-swap loop may start with a plain load") {
  const CheckedKernel loop{R"(
    ld.u32 %r2, [%base];
    again: mov.u32 %r3, %r2; add.u32 %r4, %r3, 1; atom.cas.b32 %r2, [%base], %r3, %r4;
    setp.ne.u32 %p0, %r2, %r3; @%p0 bra again;)",
                           40, 3};
  CHECK(verdicts(loop) == clean);
  CHECK(run_checked(loop, 3).output.at(0) == 120);
}

TEST_CASE("the last block may read what the others have fenced") {
  CHECK(verdicts({last_block("membar.gl;"), 64, 9}) == clean);
  CHECK(verdicts({last_block("", "@%first membar.gl;"), 64, 9}) == clean);
  CHECK(verdicts({last_block(""), 64, 9}) == racy);
  CHECK(verdicts({last_block("membar.cta;"), 64, 9}) == racy);
  CHECK(verdicts({last_block("@%first membar.gl;"), 64, 9}) == racy);
}

TEST_CASE("a lock orders its holders if they fence on taking it and before they let go") {
  const std::string fence = "membar.gl;";
  CHECK(verdicts({locked_increment(fence, fence), 40, 3}) == clean);
  CHECK(run_checked({locked_increment(fence, fence), 40, 3}, 6).output.at(1) == 120);
  CHECK(verdicts({locked_increment("fence.acquire.gpu;", "fence.release.gpu;"), 40, 3}) == clean);
  CHECK(verdicts({locked_increment("membar.cta;", "membar.cta;"), 40, 1}) == clean);
  for (const std::string too_weak : {"", "membar.cta;"}) {
    CHECK(verdicts({locked_increment(fence, too_weak), 1, 3}) == racy);
    CHECK(verdicts({locked_increment(too_weak, fence), 1, 3}) == racy);
  }
  CHECK(verdicts({locked_increment("fence.release.gpu;", fence), 1, 3}) == racy);
  CHECK(verdicts({locked_increment(fence, "fence.acquire.gpu;"), 1, 3}) == racy);
}

TEST_CASE("order passes along a chain of flags") {
  // Each block waits for the one before it, and reads what the first one wrote.
  const auto relay = [](const std::string& signal) {
    return R"(
      mad.wide.u32 %x0, %b, 4, %base; setp.eq.u32 %p0, %b, 0; @%p0 st.u32 [%base], 7; @%p0 bra pass;
      wait: ld.acquire.gpu.u32 %r2, [%x0]; setp.eq.u32 %p1, %r2, 0; @%p1 bra wait;
      ld.u32 %r3, [%base];
      pass:)" +
           signal + ".gpu.u32 [%x0+4], 1;";
  };
  CHECK(verdicts({relay("st.release"), 1, 20}) == clean);
  CHECK(verdicts({relay("st.relaxed"), 1, 20}) == racy);
}

TEST_CASE("one launch is ordered before the next") {
  const Buffer<uint32_t> words(64);
  const Case run;
  CHECK(PtxKernel("st.u32 [%mine], 1;").launch(words.data(), 1, 2) == cudaSuccess);
  CHECK(PtxKernel("ld.u32 %r2, [%base+32];").run(words.data(), 1, 2) == cudaSuccess);
  CHECK(run.faults().empty());
}

}  // namespace race_test
