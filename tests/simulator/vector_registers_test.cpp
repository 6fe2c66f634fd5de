// Vector and 128-bit registers, and registers as the arguments and results of calls.
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace vector_registers_test {
namespace {

uint64_t result_of(const std::string& body, const std::string& functions = "") {
  const Case run;
  INFO(body);
  const uint64_t result = Evaluator(body, functions)({{0x200000001, 0x400000003, 0}})[0];
  CHECK(run.faults().empty());
  return result;
}

std::string faults_of(const std::string& body, const std::string& functions = "") {
  const Case run;
  PtxKernel(body, functions).run(nullptr);
  return run.faults();
}

}  // namespace

TEST_CASE("a vector register is loaded, stored and moved whole, or by its elements") {
  const std::string load = ".reg .v4 .u32 v, w; .reg .v2 .u32 %u<3>; ld.v4.u32 v, [%mine];";
  CHECK(result_of(load + "mad.lo.u32 d32, v.w, 10, v.y;") == 42);
  CHECK(result_of(load + "mad.lo.u32 d32, v.b, 10, v.r;") == 31);
  CHECK(result_of(load + "mov.v4.u32 w, v; mov.u32 w.g, 9; st.v4.u32 [%mine], w;"
                         "ld.b64 d64, [%mine];") == 0x900000001);
  CHECK(result_of(load + "mov.v4.u32 {_, %r2, %r3, _}, v; mov.b64 d64, {%r2, %r3};") ==
        0x300000002);
  CHECK(result_of(load + "mov.b64 %u2, b64; mov.v2.u32 %u2, {%u2.y, %u2.x}; mov.b64 d64, %u2;") ==
        0x300000004);
  CHECK(result_of(load + "{ .reg .v2 .u32 v; mov.u32 v.x, 7; } mov.u32 d32, v.x;") == 1);
}

TEST_CASE("an element that a register does not have is unsimulated") {
  CHECK(faults_of(".reg .v2 .u32 v; mov.u32 %r0, v.z;") ==
        "unsimulated: the instruction mov.u32 (the operand v.z)");
  CHECK(faults_of("mov.u32 %r0, %r1.x;") ==
        "unsimulated: the instruction mov.u32 (the operand %r1.x)");
  CHECK(faults_of(".reg .v2 .u32 v; mov.v4.u32 v, v;").starts_with("unsimulated: "));
  CHECK(faults_of(".reg .v2 .u32 v; add.u32 %r0, v, 1;").starts_with("unsimulated: "));
}

TEST_CASE("a 128-bit register is loaded, stored, packed and unpacked") {
  const std::string load = ".reg .b128 q, r; ld.global.b128 q, [%mine];";
  CHECK(result_of(load + "mov.b128 r, q; mov.b128 {_, d64}, r;") == 0x400000003);
  CHECK(result_of(load + "mov.b128 {%r0, %r1, %r2, %r3}, q; mov.b128 r, {%r3, %r0, %r1, %r2};"
                         "st.b128 [%mine], r; ld.b64 d64, [%mine];") == 0x100000004);
  CHECK(result_of(load + "mov.b128 r, {b64, a64}; mov.b128 {d64, _}, r;") == 0x400000003);
}

TEST_CASE("a call passes registers and literals, and returns registers") {
  const std::string functions = R"(
    .func (.reg .u32 y) scaled(.reg .u32 x, .reg .u16 by) {
      .reg .pred p;
      mov.u32 y, 77;
      setp.eq.u16 p, by, 0;
      @p ret;
      cvt.u32.u16 y, by;
      mul.lo.u32 y, y, x;
    }
    .func (.reg .f64 y) sum(.reg .f32 a, .reg .f64 b) { cvt.f64.f32 y, a; add.f64 y, y, b; ret; }
    .func (.reg .v4 .u32 y) reversed(.reg .v4 .u32 x) { mov.v4.u32 y, {x.w, x.z, x.y, x.x}; ret; }
    .func (.param .b32 y) doubled(.param .b32 x) {
      .reg .b32 v;
      ld.param.b32 v, [x];
      call (v), scaled, (v, 2);
      st.param.b32 [y], v;
      ret;
    })";
  CHECK(result_of("call (d32), scaled, (b32, b16);", functions) == 9);
  CHECK(result_of("call (d32), scaled, (b32, 0);", functions) == 77);
  CHECK(result_of("call (d64), sum, (1.5, 0.5);", functions) == 0x4000000000000000);
  CHECK(result_of("call (d32), doubled, (b32);", functions) == 6);
  CHECK(result_of(".reg .v4 .u32 v; ld.v4.u32 v, [%mine]; call (v), reversed, (v);"
                  "mov.b64 d64, {v.x, v.z};",
                  functions) == 0x200000004);
  CHECK(
      result_of("mov.u64 %x0, scaled; p: .callprototype (.reg .u32 _) _ (.reg .u32 _, .reg .u16 _);"
                "call (d32), %x0, (b32, 5), p;",
                functions) == 15);
  CHECK(faults_of("call (%r0), doubled, (%p0);", functions) ==
        "unsimulated: the instruction call (an argument of this form)");
}

TEST_CASE("a guarded call leaves the other lanes' results alone") {
  const auto got =
      evaluate_block("mov.u32 d32, 100; setp.eq.u32 %p0, %t, 1; @%p0 call (d32), next, (%t);", 3,
                     ".func (.reg .u32 y) next(.reg .u32 x) { add.u32 y, x, 1; ret; }");
  CHECK(got == std::vector<uint64_t>{100, 2, 100});
}

}  // namespace vector_registers_test
