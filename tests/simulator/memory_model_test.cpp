// What volatile accesses, fences and caches order, and which unordered accesses do no harm.
#include <fmt/core.h>

#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace memory_model_test {
namespace {

const Verdicts racy{"race"};

// Block 0 stores word 0 and raises a flag. Block 1 waits for the flag, and copies the word.
struct Handover {
  std::string store = "st.u32";
  std::string release = "membar.gl;";
  std::string before{};
  std::string acquire{};
  std::string load = "ld.u32";
  std::string use = "st.u32 [%base+1024], %r3;";

  CheckedKernel kernel() const {
    return {fmt::format(
                "setp.ne.u32 %p0, %b, 0; @%p0 bra reader;\n.loc 1 3 0\n"
                "{} [%base], 7; {} red.add.u32 [%base+512], 1; exit; reader: {}"
                "wait: ld.volatile.u32 %r2, [%base+512]; setp.eq.u32 %p1, %r2, 0; @%p1 bra wait;"
                "{}\n.loc 1 5 0\n{} %r3, [%base]; {}",
                store, release, before, acquire, load, use),
            1, 2};
  }
};

Verdicts verdicts_of(const Handover& handover) { return verdicts(handover.kernel()); }

}  // namespace

TEST_CASE("data needs its writer's fence, even if it is volatile or bypasses the cache") {
  const std::string way = GENERATE("volatile", "global.cg");
  Handover handover{.store = "st." + way + ".u32", .load = "ld." + way + ".u32"};
  if (GENERATE(false, true)) handover.use = "setp.ne.u32 %p2, %r3, 7; @%p2 st.u32 [%base+1024], 1;";
  CHECK(verdicts_of(handover) == clean);
  for (const char* too_weak : {"", "membar.cta;", "fence.acquire.gpu;"}) {
    handover.release = too_weak;
    CHECK(verdicts_of(handover) == racy);
  }
  const Report race = run_checked(handover.kernel()).faults.at(0);
  CHECK(race.line == 5);
  CHECK(race.other_line == 3);
}

TEST_CASE("a reader needs to acquire only if its cache may hold the line already") {
  const std::string same_line = "ld.u32 %r4, [%base+124];";
  CHECK(verdicts_of({}) == clean);
  CHECK(verdicts_of({.before = same_line}) == racy);
  CHECK(verdicts_of({.before = same_line + "membar.gl;"}) == racy);
  CHECK(verdicts_of({.before = same_line, .acquire = "membar.cta;"}) == racy);
  CHECK(verdicts_of({.before = same_line, .acquire = "fence.acquire.gpu;"}) == clean);
  CHECK(verdicts_of({.before = same_line, .load = "ld.volatile.u32"}) == clean);
  CHECK(verdicts_of({.before = same_line, .load = "ld.global.cg.u32"}) == clean);
  CHECK(verdicts_of({.before = "ld.u32 %r4, [%base+128];"}) == clean);
  CHECK(verdicts_of({.before = "st.u32 [%base+4], 1;"}) == clean);
  CHECK(verdicts_of({.acquire = same_line}) == clean);
}

TEST_CASE("a fence publishes other lanes' stores after a __syncwarp, but not after a shuffle") {
  const auto with = [](const std::string& meeting) {
    return verdicts({R"(
      mad.wide.u32 %x0, %t, 4, %base; setp.ne.u32 %p0, %b, 0; @%p0 bra wait; st.u32 [%x0], 7;)" +
                         meeting + R"(
      @%first st.release.gpu.u32 [%base+512], 1; exit;
      wait: ld.acquire.gpu.u32 %r2, [%base+512]; setp.eq.u32 %p1, %r2, 0; @%p1 bra wait;
      ld.u32 %r3, [%x0];)",
                     32, 2});
  };
  CHECK(with("bar.warp.sync -1;") == clean);
  CHECK(with("shfl.sync.idx.b32 %r4, %t, 0, 31, -1;") == racy);
}

TEST_CASE("volatile flags do not race, and volatile data does") {
  CHECK(verdicts({"st.volatile.u32 [%base], 1;", 64, 3}) == clean);
  CHECK(verdicts({"st.volatile.u32 [%base], %b;", 1, 3}) == racy);
  const std::string first_block =
      "setp.eq.u32 %p0, %b, 0; @%p0 st.volatile.u32 [%base], 7; @%p0 exit;";
  const std::string load = "ld.volatile.u32 %r2, [%base];";
  CHECK(verdicts({first_block + "red.add.u32 [%base], 1;", 1, 2}) == racy);
  CHECK(verdicts({first_block + load + "st.u32 [%mine], %r2;", 1, 2}) == racy);
  // A test for an early exit.
  CHECK(verdicts({first_block + load + "setp.ne.u32 %p1, %r2, 0; @%p1 exit; st.u32 [%mine], 1;", 1,
                  2}) == clean);
  // A flag that carries its own value, with the first load ahead of the loop, and is then reset.
  CHECK(verdicts({first_block + load + "setp.ne.u32 %p1, %r2, 0; @%p1 bra done; wait:" + load +
                      "setp.eq.u32 %p2, %r2, 0; @%p2 bra wait;"
                      "done: st.u32 [%mine], %r2; st.volatile.u32 [%base], 0;",
                  1, 2}) == clean);
  // One thread polls for the block.
  CHECK(verdicts({first_block + "wait: bar.sync 0; @%first " + load +
                      "@%first st.shared.u32 [s], %r2; bar.sync 0; ld.shared.u32 %r3, [s];"
                      "setp.eq.u32 %p1, %r3, 0; @%p1 bra wait;",
                  64, 2}) == clean);
}

TEST_CASE("a volatile load in a loop is no flag unless it is tested") {
  const auto reading = [](const std::string& use) {
    return verdicts(
        {"setp.eq.u32 %p0, %b, 0; @%p0 st.volatile.u32 [%base], 7; mov.u32 %r3, 0;"
         "again: ld.volatile.global.u32 %r2, [%base];" +
             use + "add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 3; @%p1 bra again;",
         1, 2});
  };
  CHECK(reading("add.u32 %r2, %r2, 1; st.u32 [%mine+4], %r2;") == racy);
  CHECK(reading("setp.eq.u32 %p2, %r2, 7; @%p2 st.u32 [%mine+4], 1;") == clean);
}

TEST_CASE("a volatile load may watch an atomic, unless a signal hands its result over") {
  CHECK(verdicts({"red.min.u32 [%base], %t; ld.volatile.u32 %r2, [%base]; st.u32 [%mine+4], %r2;",
                  64, 2}) == clean);
  CHECK(verdicts_of({.store = "red.add.u32", .load = "ld.volatile.u32"}) == clean);
  CHECK(verdicts_of({.store = "red.add.u32", .release = "", .load = "ld.volatile.u32"}) == racy);
}

TEST_CASE("a barrier passes a lock on to the threads that then acquire") {
  const auto holding = [](const std::string& acquire) {
    return verdicts({R"(
      @!%first bra taken;
      take: atom.cas.b32 %r2, [%base], 0, 1; setp.ne.u32 %p0, %r2, 0; @%p0 bra take;
      taken: bar.sync 0;)" +
                         acquire + R"(
      mad.wide.u32 %x0, %t, 4, %base; ld.u32 %r3, [%x0+512]; add.u32 %r3, %r3, 1; st.u32 [%x0+512], %r3;
      membar.gl; bar.sync 0; @%first atom.exch.b32 %r2, [%base], 0;)",
                     64, 3});
  };
  CHECK(holding("membar.gl;") == clean);
  CHECK(holding("") == racy);
}

TEST_CASE("a barrier across blocks may read its generation before it spins on it") {
  const std::string barrier = R"({
    ld.volatile.global.u32 %r2, [%base+128]; membar.gl; atom.add.u32 %r3, [%base], 1;
    setp.ne.u32 %p0, %r3, 2; @%p0 bra wait;
    st.u32 [%base], 0; membar.gl; add.u32 %r4, %r2, 1; st.volatile.global.u32 [%base+128], %r4; bra done;
    wait: ld.volatile.global.u32 %r5, [%x0]; setp.eq.u32 %p1, %r5, %r2; @%p1 bra wait;
    done: membar.gl; })";
  CHECK(verdicts({"add.u64 %x0, %base, 128;" + barrier + barrier + barrier, 1, 3}) == clean);
}

TEST_CASE("the read-only cache may not load what the launch has written") {
  const std::string store = "st.u32 [%mine], 1; bar.sync 0;";
  CHECK(verdicts({store + "ld.global.nc.u32 %r2, [%mine];"}) == racy);
  CHECK(verdicts({"red.add.u32 [%mine], 1; ld.global.nc.u32 %r2, [%mine];"}) == racy);
  CHECK(verdicts({store + "ld.global.nc.u32 %r2, [%mine+4];"}) == clean);
  CHECK(verdicts({"ld.global.nc.u32 %r2, [%mine];" + store}) == clean);
}

TEST_CASE("a plain load may precede an atomic only to be checked again by it") {
  const auto tested = [](const std::string& value) {
    return "ld.u32 %r2, [%base]; setp.gt.u32 %p0, %t, %r2; @%p0 red.max.u32 [%base], " + value +
           ";";
  };
  CHECK(verdicts({tested("%t"), 64, 2}) == clean);
  CHECK(verdicts({tested("%b"), 64, 2}) == racy);
  CHECK(verdicts({"ld.u32 %r2, [%base]; st.u32 [%mine+4], %r2; red.max.u32 [%base], %t;"}) == racy);
  CHECK(verdicts({"red.max.u32 [%base], %t;" + tested("%t")}) == racy);
}

TEST_CASE("spare threads may repeat a load whose value they drop") {
  const auto in_place = [](int storing_threads, int shift) {
    return verdicts({fmt::format("and.b32 %r2, %t, 15; mad.wide.u32 %x0, %r2, 4, %base;"
                                 "ld.global.u32 %r3, [%x0]; add.u32 %r3, %r3, 1;"
                                 "setp.lt.u32 %p0, %t, {}; @%p0 st.global.u32 [%x0+{}], %r3;",
                                 storing_threads, shift),
                     128});
  };
  CHECK(in_place(16, 0) == clean);
  CHECK(in_place(17, 0) == racy);
  CHECK(in_place(16, 4) == racy);
}

TEST_CASE("spare threads may branch on a value that they drop, if the sides only compute") {
  const auto in_place = [](int storing_threads, std::string_view side) {
    return verdicts({fmt::format("and.b32 %r2, %t, 15; mad.wide.u32 %x0, %r2, 4, %base;"
                                 "ld.global.u32 %r3, [%x0]; mov.u32 %r4, 1;"
                                 "setp.eq.u32 %p1, %r3, 12345; @%p1 bra joined; {} joined:"
                                 "setp.lt.u32 %p0, %t, {}; @%p0 st.global.u32 [%x0], %r4;",
                                 side, storing_threads),
                     128});
  };
  CHECK(in_place(16, "mov.u32 %r4, 2;") == clean);
  CHECK(in_place(17, "mov.u32 %r4, 2;") == racy);
  CHECK(in_place(16, "red.global.add.u32 [%base+64], 1;") == racy);
}

TEST_CASE("a dropped value may share a register with a constant that went to an address") {
  const auto in_place = [](std::string_view before, std::string_view after) {
    return verdicts({fmt::format("and.b32 %r2, %t, 15; mad.wide.u32 %x0, %r2, 4, %base;"
                                 "mov.u32 %r3, 0; {} ld.global.u32 %r3, [%x0]; {}"
                                 "and.b32 %r4, %r4, 0; mad.wide.u32 %x1, %r4, 4, %x0;"
                                 "add.u32 %r5, %r3, 1; setp.lt.u32 %p0, %t, 16;"
                                 "@%p0 st.global.u32 [%x1], %r5;",
                                 before, after),
                     128});
  };
  CHECK(in_place("mov.u32 %r4, %r3;", "") == clean);
  CHECK(in_place("", "mov.u32 %r4, %r3;") == racy);
}

TEST_CASE("lanes may store one sum whose rounding differs between them") {
  const auto summed = [](int distances) {
    return verdicts({fmt::format(R"(
      .reg .f32 %f<9>; .reg .b32 %row;
      cvt.rn.f32.u32 %f0, %t; add.f32 %f1, %f0, 0.1; div.rn.f32 %f2, 1.7, %f1;
      mul.f32 %f3, %f2, %f2; shfl.sync.bfly.b32 %f4, %f3, 2, 31, -1; fma.rn.f32 %f5, %f2, %f2, %f4;
      shfl.sync.bfly.b32 %f6, %f5, 1, 31, -1; add.f32 %f7, %f5, %f6;
      and.b32 %row, %t, {}; mad.wide.u32 %x0, %row, 4, %base; st.f32 [%x0], %f7;)",
                                 31 & ~distances),
                     32});
  };
  CHECK(summed(3) == clean);
  CHECK(summed(7) == racy);
}

}  // namespace memory_model_test
