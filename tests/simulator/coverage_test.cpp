// Which lines a launch ran, and what it compared.
#include "simulator/engine/engine.hpp"
#include "tests/support/catch.hpp"

namespace coverage_test {

using namespace opsweep::sim;

namespace {

const std::string ptx = R"(.version 7.8
.target sm_80
.address_size 64
.visible .entry lines(.param .u32 size) {
  .reg .b32 %n, %t, %b, %v, %w, %rest;
  .reg .pred %p, %q, %r;
  .loc 1 10 0
  ld.param.u32 %n, [size];
  mov.u32 %t, %tid.x;
  .loc 1 11 0
  // begin inline asm
  .loc 1 13 0
  rem.u32 %rest, %n, 384;
  // end inline asm
  setp.ne.u32 %p, %rest, 0;
  @%p bra AFTER;
  .loc 1 12 0
  .loc 1 3 0, function_name helper, inlined_at 1 12 0
  add.u32 %t, %t, 1;
AFTER:
  .loc 1 14 0
  .loc 2 700 0, function_name toolkit, inlined_at 1 14 0
  mov.u32 %b, %ctaid.x;
  .loc 1 16 0
  mul.lo.u32 %w, %t, 3;
  .loc 1 15 0
  setp.eq.u32 %q, %b, 9999;
  selp.u32 %v, %w, %t, %q;
  setp.lt.s32 %r, %n, -5;
  ret;
}
.file 1 "/src/my.cu"
.file 2 "/usr/local/cuda/include/crt/math_functions.hpp"
)";

struct Fixture {
  std::vector<int> unreached(uint32_t size, uint32_t blocks = 1,
                             const CaseSettings& settings = {}) {
    engine.begin_case(settings);
    REQUIRE(engine.launch(module, "lines", {{blocks, 1, 1}, {1024, 1, 1}}, {&size}) ==
            Status::success);
    const std::vector<KernelCoverage> launched = engine.take_coverage();
    engine.end_case();
    REQUIRE(launched.size() == 1);
    std::vector<int> lines;
    for (size_t i = 0; i < launched[0].reached.size(); ++i) {
      if (launched[0].reached[i] == 0)
        lines.push_back(launched[0].kernel->coverage().lines()[i].line);
    }
    return lines;
  }

  Engine engine;
  Module& module = engine.load_module(ptx);
};

}  // namespace

TEST_CASE("a kernel's lines are the user's, with the calls of inlined functions") {
  Fixture f;
  std::vector<CodeLine> expected;
  for (const int line : {3, 10, 11, 12, 14, 15, 16}) expected.push_back({"/src/my.cu", line});
  CHECK(f.engine.kernel(f.module, "lines").coverage().lines() == expected);
}

TEST_CASE("each case has the lines that it ran, and none of an earlier case's") {
  Fixture f;
  CHECK(f.unreached(768) == std::vector{16});
  CHECK(f.unreached(769) == std::vector{3, 12, 16});
}

TEST_CASE("a line whose result is selected counts once a thread chooses it, on any host thread") {
  for (const unsigned threads : {1, 3}) {
    Fixture f;
    CHECK(f.unreached(0, 9999, {.threads = threads}) == std::vector{16});
    CHECK(f.unreached(0, 10'000, {.threads = threads}).empty());
  }
}

TEST_CASE("a trace has each comparison of sizes once, and none of a thread's index") {
  Fixture f;
  std::vector<TracedComparison> trace;
  const auto add = [&](const TracedComparison& seen) { trace.push_back(seen); };
  CHECK(f.unreached(1000, 4, {.on_comparison = add}) == f.unreached(1000, 4));
  REQUIRE(trace.size() == 2);
  CHECK(trace[0].left == 1000 % 384);
  CHECK(trace[0].right == 0);
  CHECK(trace[0].is_equality);
  CHECK(int32_t(trace[1].right) == -5);
  CHECK_FALSE(trace[1].is_equality);
  CHECK(trace[0].site != trace[1].site);
}

}  // namespace coverage_test
