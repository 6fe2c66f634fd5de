// PTX that the simulator cannot run is named, and never guessed at or crashed on.
#include <rapidcheck.h>

#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace {

std::string faults_of(const std::string& body, const std::string& declarations = "") {
  const Case run;
  const cudaError_t error = PtxKernel(body, declarations).run(nullptr);
  CHECK((error == cudaSuccess) == run.faults().empty());
  return run.faults();
}

}  // namespace

TEST_CASE("what is not simulated is named once a thread reaches it") {
  CHECK(faults_of("cp.async.wait_all;") == "unsimulated: the instruction cp.async.wait_all");
  CHECK(faults_of("bra over; cp.async.wait_all; over:").empty());
  CHECK(faults_of("mov.pred %p0, 0; @%p0 tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [t, {%r0}];")
            .empty());
  CHECK(faults_of("min.xorsign.abs.f32 %r0, %r0, %r0;") ==
        "unsimulated: the instruction min.xorsign.abs.f32");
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
  const std::string declarations = R"(
    .file 1 "a.cu"
    .global .u32 g[2] = {1, 2}; .global .u64 table[2] = {generic(g)+4, f}; .shared .b8 s[64];
    .func (.param .b32 out) f(.param .b64 in) { .reg .b32 v; ld.param.b32 v, [in+4]; st.param.b32 [out], v; ret; }
  )";
  const std::string body = R"(
    .local .align 8 .b8 l[16];
    .loc 1 2 3, function_name n, inlined_at 1 4 5
    list: .branchtargets top, end;
    top: ld.global.u64 %x0, [table+8]; st.local.v2.u32 [l+8], {%t, 0x10};
    { .param .b64 p; .param .b32 q; st.param.b64 [p], %mine; call (q), %x0, (p), proto; ld.param.b32 %r2, [q]; }
    mul.f32 %r3, %r2, 0f3F800000; add.f32 %r3, %r3, 1.5e0; cvt.rn.f16.f32 %h0, %r3; mov.b32 %r4, {%h0, %h0};
    shfl.sync.up.b32 %r5|%p0, %r4, 1, 0, -1; @!%p0 atom.shared.add.u32 %r6, [s+4], 1; bar.red.or.pred %p1, 0, %p0;
    brx.idx 1, list; end: st.u32 [%mine], %r5;)";
  const std::string sound = kernel_text(body, declarations);
  // The header and the kernel's name stay, so that each text is matched to its own registration.
  const size_t header = sound.find(".file");
  const size_t name = sound.find(".visible");
  const auto run_text = [](const std::string& text) {
    const Case run({.step_budget = 10000});
    const Buffer<uint64_t> buffer(4 * 40);
    const cudaError_t error = PtxKernel(PtxKernel::Module{text}).run(buffer.data(), 40);
    RC_ASSERT((error == cudaSuccess) == run.faults().empty());
    return error;
  };
  REQUIRE(run_text(sound) == cudaSuccess);
  REQUIRE(rc::check([&](uint64_t seed) {
    rc::Random random(seed);
    for (int trial = 0; trial < 20; ++trial) {
      std::string text = sound;
      const size_t at = header + random.next() % (sound.size() - header);
      if (at + 10 > name && at < name + 20) continue;
      const std::string patch =
          sound.substr(header + random.next() % (name - header), random.next() % 4);
      text.replace(at, random.next() % 4,
                   random.next() % 2 == 0 ? patch : std::to_string(random.next() % 100));
      run_text(text);
    }
  }));
}
