// A large launch gives the same outputs and findings on any number of threads.
#include "simulator/engine/independent_blocks.hpp"

#include "simulator/engine/engine.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace independent_blocks_test {

using namespace opsweep::sim;

namespace {

struct LargeRun {
  Status status;
  std::vector<uint64_t> words;
  std::vector<std::string> findings;

  bool operator==(const LargeRun&) const = default;
};

// The kernel adds to each thread's own word, so a block that ran twice would show. The loop, which
// never repeats, makes the launch count as large.
LargeRun run_large(const std::string& body, unsigned threads, uint64_t schedule) {
  const std::string text = kernel_text(
      "mov.u32 %r7, %ctaid.x; setp.eq.u32 %p3, %r7, 700; again: ld.u32 %r2, [%mine];"
      "add.u32 %r2, %r2, %r0; st.u32 [%mine], %r2; setp.gt.u32 %p0, %t, 99; @%p0 bra again;" +
          body,
      ".shared .align 4 .b8 s[512];");
  const LaunchConfig config{{3072, 1, 1}, {64, 1, 1}};
  const uint64_t bytes = 32 * config.blocks() * config.block_threads();
  Engine engine({.architecture = sm_90});
  Module& module = engine.load_module(text);
  const Span& buffer = engine.memory().allocate(bytes, MemoryKind::device)->span;
  buffer.storage_at(buffer.base).fill(0, bytes);
  const Region regions[] = {{"output y", buffer.base, bytes, 4}};
  engine.begin_case({.schedule = schedule, .regions = regions, .threads = threads});
  REQUIRE(has_independent_blocks(engine.kernel(module, "k").program(), config));
  LargeRun run{engine.launch(module, "k", config, {&buffer.base}), {}, {}};
  engine.end_case();
  run.words.assign(reinterpret_cast<const uint64_t*>(buffer.host),
                   reinterpret_cast<const uint64_t*>(buffer.host + bytes));
  for (const Finding& finding : engine.take_findings()) run.findings.push_back(finding.message);
  return run;
}

}  // namespace

TEST_CASE("threads change neither the outputs nor the findings") {
  const auto [body, findings] = GENERATE(table<std::string, size_t>({
      {"", 0},
      // Notes, and values that depend on the order within a block.
      {"@%p3 ex2.approx.f32 %r3, %r2; lg2.approx.f32 %r3, %r2;", 2},
      {"st.shared.u32 [s], 0; bar.sync 0; atom.shared.add.u32 %r3, [s], 1; st.u32 [%mine+4], %r3;",
       0},
      // Blocks that share bytes, harmlessly and not.
      {"st.u32 [%base+4], 1;", 0},
      {"@%p3 ld.u32 %r3, [%base];", 1},
      {"@%p3 st.u32 [%base+8], 1; setp.eq.u32 %p1, %r7, 1500; @%p1 st.u32 [%base+8], 2;", 1},
      // Faults in one block.
      {"@%p3 st.shared.u32 [s], %t;", 1},
      {"@%p3 st.u32 [%base+-4], 1;", 1},
      {"ld.shared.u32 %r3, [s]; @%p3 st.u32 [%mine+4], %r3;", 1},
  }));
  const uint64_t schedule = GENERATE(0, 7);
  CAPTURE(body, schedule);
  const LargeRun alone = run_large(body, 1, schedule);
  CHECK(alone.findings.size() == findings);
  CHECK((run_large(body, 3, schedule) == alone));
}

TEST_CASE("blocks that may wait for each other stay on one thread") {
  const std::string text = kernel_text("red.global.add.u32 [%base], 1;");
  Engine engine({.architecture = sm_90});
  const Program& program = engine.kernel(engine.load_module(text), "k").program();
  CHECK_FALSE(has_independent_blocks(program, {{1 << 20, 1, 1}, {1024, 1, 1}}));
}

}  // namespace independent_blocks_test
