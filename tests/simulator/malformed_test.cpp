// PTX that the simulator cannot run is named, and never guessed at or crashed on.
#include <rapidcheck.h>

#include <fstream>

#include "tests/simulator/support/damage.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace malformed_test {
namespace {

std::string faults_of(const std::string& body, const std::string& declarations = "") {
  const Case run;
  const cudaError_t error = PtxKernel(body, declarations).run(nullptr);
  CHECK((error == cudaSuccess) == run.faults().empty());
  return run.faults();
}

}  // namespace

TEST_CASE("what is not simulated is named once a thread reaches it") {
  CHECK(faults_of("tcgen05.wait::ld.sync.aligned;") ==
        "unsimulated: the instruction tcgen05.wait::ld.sync.aligned (Blackwell's instructions are "
        "not simulated)");
  CHECK(faults_of("bra over; tcgen05.wait::ld.sync.aligned; over:").empty());
  CHECK(faults_of("mov.pred %p0, 0; @%p0 tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [t, {%r0}];")
            .empty());
  CHECK(faults_of("min.xorsign.f32 %r0, %r0, %r0;") ==
        "unsimulated: the instruction min.xorsign.f32");
  CHECK(faults_of("min.f32 %r0, %r0, %r0, %r0;") == "unsimulated: the instruction min.f32");
  CHECK(faults_of("mov.u32 %r0, %pm0;") ==
        "unsimulated: the instruction mov.u32 (the operand %pm0)");
  CHECK(faults_of("call malloc, ();", ".extern .func malloc();") ==
        "unsimulated: a call of malloc");
  CHECK(faults_of("call f, ();", ".func f() { call f, (); }") ==
        "unsimulated: a recursive call of f");
  CHECK(faults_of("call f, (); call f, ();", ".func f() { ret; }").empty());
}

TEST_CASE("malformed text is unsimulated") {
  CHECK(faults_of("{").starts_with("unsimulated: malformed PTX"));
  CHECK(faults_of("add.u32 %r0, %r1;").starts_with("unsimulated: the instruction add.u32"));
  CHECK(faults_of("add.u64 %r0, %r1, %r1;").starts_with("unsimulated: the instruction add.u64"));
  CHECK(faults_of(".local .b8 huge[99999999999];").starts_with("unsimulated: variable huge"));
}

TEST_CASE("damaged PTX either runs or says why not") {
  const auto run_text = [](const std::string& text) {
    const Case run({.step_budget = 10000});
    const Buffer<uint64_t> buffer(std::vector<uint64_t>(1024));
    const cudaError_t error = PtxKernel(PtxKernel::Module{text}).run(buffer.data(), 64);
    // Races and uses of garbage let a launch go on. None of these may.
    for (const char* kind : {"out_of_bounds", "misaligned", "launch_error", "timeout", "crash",
                             "unsimulated", "missing_ptx"}) {
      CHECK((error != cudaSuccess || run.reports(kind).empty()));
    }
    if (!run.reports("missing_ptx").empty()) {
      // Its registration has matched nothing, and would take the next test's text.
      static const std::string spare = kernel_text("");
      RUNTIME(opsweep_sim_add_ptx)(spare.data(), spare.size());
    }
    return std::pair(error, run.faults());
  };
  for (const std::string name : {"arithmetic", "language", "matrices", "registers"}) {
    CAPTURE(name);
    std::ifstream file(OPSWEEP_SIM_SAMPLES "/" + name + ".ptx");
    const std::string valid(std::istreambuf_iterator<char>(file), {});
    const auto [error, faults] = run_text(valid);
    INFO(faults);
    REQUIRE(error == cudaSuccess);
    // The header and the kernel's name stay, so that each text is matched to its own registration.
    const std::string header = valid.substr(0, valid.find(".address_size"));
    REQUIRE(rc::check([&](uint64_t seed) {
      for (uint64_t trial = 0; trial < 10; ++trial) {
        const std::string text = header + damaged(valid.substr(header.size()), seed + trial);
        if (text.find(".visible .entry k(") == std::string::npos) continue;
        const auto outcome = run_text(text);
        RC_ASSERT(outcome.first == cudaSuccess || !outcome.second.empty());
      }
    }));
  }
}

TEST_CASE("a kernel whose PTX was never handed over has a kind of its own") {
  const Case run;
  // The registration of `k` finds no text with a kernel of that name.
  const PtxKernel kernel(PtxKernel::Module{""});
  CHECK(kernel.run(nullptr) == cudaErrorNotSupported);
  CHECK(run.faults() == "missing_ptx: a source file whose PTX the plugin does not carry");
  CHECK(run.reports("missing_ptx").at(0).kernel == "k");

  // The text may still come, and must, or this registration would take the next test's.
  static const std::string text = kernel_text("");
  RUNTIME(opsweep_sim_add_ptx)(text.data(), text.size());
  CHECK(kernel.run(nullptr) == cudaSuccess);
}

TEST_CASE("a texture instruction is named, and is not called malformed") {
  const Case run;
  PtxKernel("tex.1d.v4.u32.s32 {%r2, %r3, %r4, %r5}, [%base, {%t}];").run(nullptr);
  CHECK(run.faults() == "unsimulated: the instruction tex.1d.v4.u32.s32");
}

}  // namespace malformed_test
