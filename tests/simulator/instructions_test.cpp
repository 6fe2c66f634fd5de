// Single instructions, against values worked out from the PTX manual.
#include <rapidcheck.h>

#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace instructions_test {
namespace {

struct Example {
  const char* ptx;
  Operands operands;
  uint64_t expected;
};

void check_all(const std::vector<Example>& examples) {
  for (const Example& example : examples) {
    INFO(example.ptx);
    CHECK(evaluate(example.ptx, example.operands) == example.expected);
  }
}

constexpr uint64_t ones = ~uint64_t{0};
constexpr uint64_t top = uint64_t{1} << 63;
constexpr uint64_t one = 0x3f800000;
constexpr uint64_t nan32 = 0x7fffffff;

template <class T>
void check_division(const std::string& type) {
  const std::string bits = type.substr(1);
  const std::string operands = " d" + bits + ", a" + bits + ", b" + bits + ";";
  const Evaluator divide("div." + type + operands);
  const Evaluator remainder("rem." + type + operands);
  REQUIRE(rc::check([&] {
    // Any width of operand, since small ones take another path.
    const auto sized = [] {
      return *rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()) >>
             *rc::gen::resize(100, rc::gen::inRange(0, 64));
    };
    const auto a = T(sized());
    const auto b = T(sized());
    RC_PRE(b != 0 && b != T(-1));
    const Case run;
    const std::vector<Operands> input{{uint64_t(a), uint64_t(b), 0}};
    RC_ASSERT(T(divide(input)[0]) == T(a / b));
    RC_ASSERT(T(remainder(input)[0]) == T(a % b));
  }));
}

}  // namespace

TEST_CASE("integer arithmetic wraps, carries and does not trap") {
  check_all({
      {"add.s16 d16, a16, b16;", {0x7fff, 1}, 0x8000},
      {"add.sat.s32 d32, a32, b32;", {0x7fffffff, 1}, 0x7fffffff},
      {"mul.hi.s32 d32, a32, b32;", {0x80000000, 2}, 0xffffffff},
      {"mul.hi.u16 d16, a16, b16;", {0xffff, 0xffff}, 0xfffe},
      {"mul.hi.u64 d64, a64, b64;", {ones, ones}, ones - 1},
      {"mul.hi.s64 d64, a64, b64;", {ones, 5}, ones},
      {"mul.wide.s16 d32, a16, b16;", {0xffff, 3}, 0xfffffffd},
      {"mad.wide.s32 d64, a32, b32, c64;", {0xffffffff, 2, 1}, ones},
      {"mul24.lo.s32 d32, a32, b32;", {0x00ffffff, 2}, 0xfffffffe},
      {"add.cc.u32 %r0, a32, b32; addc.u32 d32, 5, 0;", {0xffffffff, 1}, 6},
      {"add.cc.u64 %x0, a64, 1; addc.cc.u64 %x0, a64, 0; addc.u64 d64, 0, 0;", {ones}, 1},
      {"sub.cc.u32 %r0, 0, 1; subc.cc.u32 %r0, 4, 4; subc.u32 d32, 5, 0;", {}, 4},
      {"mad.lo.cc.u32 %r0, a32, a32, a32; madc.hi.u32 d32, a32, a32, 0;", {0xffffffff}, 0xffffffff},
      {"div.s32 d32, a32, -1;", {0x80000000}, 0x80000000},
      {"rem.s64 d64, a64, -1;", {top}, 0},
      {"div.u32 %r0, a32, 0; mov.b32 d32, 1;", {7}, 1},
      {"min.s16 d16, a16, b16;", {0x8000, 1}, 0x8000},
      {"max.u16 d16, a16, b16;", {0x8000, 1}, 0x8000},
      {"abs.s16 d16, a16;", {0xfffe}, 2},
      {"sad.s32 d32, a32, b32, 1;", {0xffffffff, 3}, 5},
  });
}

TEST_CASE("integer division agrees with the host's") {
  check_division<int16_t>("s16");
  check_division<int32_t>("s32");
  check_division<uint32_t>("u32");
  check_division<int64_t>("s64");
  check_division<uint64_t>("u64");
}

TEST_CASE("shifts clamp and bit fields follow the manual") {
  check_all({
      {"shl.b32 d32, a32, b32;", {1, 32}, 0},
      {"shr.s32 d32, a32, b32;", {0x80000000, 99}, 0xffffffff},
      {"shr.s16 d16, a16, 4;", {0x8000}, 0xf800},
      {"shr.u64 d64, a64, b32;", {top, 63}, 1},
      {"shf.l.wrap.b32 d32, a32, b32, 36;", {0xf0000000, 1}, 0x1f},
      {"shf.r.clamp.b32 d32, a32, b32, 40;", {1, 2}, 2},
      {"bfe.s32 d32, a32, 4, 4;", {0xa0}, 0xfffffffa},
      {"bfe.u64 d64, a64, 60, 10;", {top}, 8},
      {"bfi.b32 d32, a32, b32, 8, 4;", {0xff, 0x1001}, 0x1f01},
      {"bfind.s32 d32, a32;", {0xfffffff0}, 3},
      {"bfind.shiftamt.u64 d32, a64;", {1}, 63},
      {"bfind.u32 d32, a32;", {0}, 0xffffffff},
      {"bmsk.clamp.b32 d32, 4, 99;", {}, 0xfffffff0},
      {"bmsk.clamp.b32 d32, 33, 2;", {}, 0},
      {"bmsk.wrap.b32 d32, 33, 34;", {}, 6},
      {"brev.b32 d32, a32;", {6}, 0x60000000},
      {"clz.b64 d32, a64;", {0}, 64},
      {"popc.b64 d32, a64;", {ones}, 64},
      {"prmt.b32 d32, a32, b32, 0xb470;", {0x83020100, 0x07060504}, 0xff040700},
      {"prmt.b32.f4e d32, a32, b32, 5;", {0x33221100, 0x77665544}, 0x44332211},
      {"prmt.b32.b4e d32, a32, b32, 1;", {0x33221100, 0x77665544}, 0x66770011},
      {"prmt.b32.rc8 d32, a32, b32, 2;", {0x33221100, 0x77665544}, 0x22222222},
      {"prmt.b32.ecl d32, a32, b32, 1;", {0x33221100, 0x77665544}, 0x33221111},
      {"prmt.b32.ecr d32, a32, b32, 2;", {0x33221100, 0x77665544}, 0x22221100},
      {"prmt.b32.rc16 d32, a32, b32, 3;", {0x33221100, 0x77665544}, 0x33223322},
      {"lop3.b32 d32, a32, b32, c32, 0xe8;", {0b1100, 0b1010, 0b0110}, 0b1110},
      {"mov.b64 {%r0, %r1}, a64; mov.b64 d64, {%r1, %r0};", {0x100000002}, 0x200000001},
      {"mov.b64 {_, %h0, _, %h1}, a64; mov.b32 d32, {%h1, %h0};", {0x4000300020001}, 0x20004},
  });
}

TEST_CASE("conversions extend, saturate and treat NaN as the manual says") {
  check_all({
      {"cvt.s32.s8 d32, a16;", {0x80}, 0xffffff80},
      {"cvt.u64.s16 d64, a16;", {0xffff}, ones},
      {"cvt.s8.u32 d32, a32;", {0x1ff}, 0xffffffff},
      {"cvt.sat.u8.s32 d32, a32;", {0xffffffff}, 0},
      {"cvt.sat.s32.u64 d32, a64;", {ones}, 0x7fffffff},
      {"ld.s8 d64, [%mine];", {0x80}, ones - 0x7f},
      {"cvt.rzi.s32.f32 d32, 1e12;", {}, 0x7fffffff},
      {"cvt.rzi.u32.f32 d32, -3.0;", {}, 0},
      {"cvt.rzi.s8.f32 d32, -300.0;", {}, 0xffffff80},
      {"cvt.rni.s32.f32 d32, 2.5;", {}, 2},
      {"cvt.rmi.s64.f64 d64, -0.5;", {}, ones},
      {"cvt.rpi.u64.f32 d64, 1e30;", {}, ones},
      {"cvt.rzi.s32.f32 d32, a32;", {nan32}, 0},
      {"cvt.rzi.s64.f32 d64, a32;", {nan32}, top},
      {"cvt.rzi.s32.f64 d32, a64;", {ones}, 0x80000000},
      {"cvt.rpi.ftz.f32.f32 d32, a32;", {1}, 0},
      {"cvt.rpi.f32.f32 d32, a32;", {1}, one},
      {"cvt.rn.f16x2.f32 d32, 1.0, -2.0;", {}, 0x3c00c000},
  });
}

TEST_CASE("float modifiers, NaN and signed zero follow the manual") {
  check_all({
      {"add.f32 d32, a32, b32;", {0x7f800000, 0xff800000}, nan32},
      {"add.ftz.f32 d32, a32, a32;", {0x807fffff}, 0x80000000},
      {"mul.ftz.f32 d32, a32, 0.5;", {0x00800000}, 0},
      {"add.sat.f32 d32, a32, a32;", {one}, one},
      {"add.sat.f32 d32, a32, a32;", {nan32}, 0},
      {"min.f32 d32, a32, b32;", {nan32, one}, one},
      {"min.NaN.f32 d32, a32, b32;", {one, 0xffc00000}, nan32},
      {"min.f64 d64, a64, b64;", {0, top}, top},
      {"max.f16x2 d32, a32, b32;", {0x80007fff, 0x00003c00}, 0x00003c00},
      {"neg.bf16x2 d32, a32;", {0x80003f80}, 0x0000bf80},
      {"fma.rn.relu.f16 d16, a16, b16, c16;", {0xbc00, 0x3c00, 0}, 0},
      {"copysign.f32 d32, a32, b32;", {0x80000000, one}, 0xbf800000},
      {"div.approx.f32 d32, a32, a32;", {0x7f000000}, 0},
      {"div.full.f32 d32, a32, a32;", {0x7f000000}, one},
      {"rcp.approx.ftz.f64 d64, 3.0; and.b64 d64, d64, 0xfffffffcffffffff;",
       {},
       0x3fd5555400000000},
      {"ex2.approx.f32 d32, 3.0;", {}, 0x41000000},
      {"set.ltu.u32.f32 d32, a32, b32;", {nan32, one}, 0xffffffff},
      {"set.ne.f32.f32 d32, a32, b32;", {nan32, one}, 0},
      {"set.gt.f16x2.f16x2 d32, a32, b32;", {0x40000000, 0x3c003c00}, 0x3c000000},
      {"set.hi.u32.u16 d32, a16, b16;", {0x8000, 1}, 0xffffffff},
      {"testp.subnormal.f32 %p0, a32; selp.b32 d32, 1, 2, %p0;", {1}, 1},
      {"mov.pred %p0, 1; @%p0 setp.lt.s32 %p0|%p1, 2, 1; selp.b32 d32, 1, 2, %p1;", {}, 1},
      {"mov.pred %p0, 1; setp.eq.and.s32 %p1, 1, 1, !%p0; selp.b32 d32, 1, 2, %p1;", {}, 2},
  });
}

TEST_CASE("pairs of 16-bit integers are computed apart, and .relu clamps at 0") {
  const Operands operands{0x8000ffff, 0x00050002};
  check_all({
      {"add.u16x2 d32, a32, b32;", operands, 0x80050001},
      {"add.s16x2 d32, a32, a32;", operands, 0x0000fffe},
      {"min.u16x2 d32, a32, b32;", operands, 0x00050002},
      {"min.s16x2 d32, a32, b32;", operands, 0x8000ffff},
      {"max.u16x2 d32, a32, b32;", operands, 0x8000ffff},
      {"max.s16x2.relu d32, a32, 0xfff00003;", operands, 3},
      {"min.relu.s32 d32, a32, b32;", operands, 0},
      {"max.relu.s32 d32, a32, b32;", operands, 0x00050002},
  });
}

TEST_CASE("the SIMD video instructions saturate, accumulate and compare each part") {
  const Operands operands{0x80ff7f01, 0x01020304, 1000};
  check_all({
      {"vadd4.u32.u32.u32 d32, a32, b32, c32;", operands, 0x81018205},
      {"vadd4.s32.s32.s32.sat d32, a32, b32, c32;", operands, 0x81017f05},
      {"vsub4.u32.u32.u32.sat d32, a32, b32, c32;", operands, 0x7ffd7c00},
      {"vabsdiff4.u32.u32.u32.add d32, a32, b32, c32;", operands, 1000 + 127 + 253 + 124 + 3},
      {"vavrg4.s32.s32.s32 d32, a32, b32, c32;", operands, 0xc0014103},
      {"vmin2.s32.s32.u32 d32, a32, b32, c32;", operands, 0x80ff0304},
      {"vmax2.u32.u32.u32 d32, a32, b32, c32;", operands, 0x80ff7f01},
      {"vset4.s32.s32.lt d32, a32, b32, c32;", operands, 0x01010001},
      {"vset2.u32.u32.ge.add d32, a32, b32, c32;", operands, 1002},
  });
}

TEST_CASE("fns, szext, slct, cnot and lop3's predicate follow the manual") {
  check_all({
      {"fns.b32 d32, 0xaaaaaaaa, 3, 1;", {}, 3},
      {"fns.b32 d32, 0xaaaaaaaa, 2, 2;", {}, 5},
      {"fns.b32 d32, 0xaaaaaaaa, 2, -1;", {}, 1},
      {"fns.b32 d32, 0xaaaaaaaa, 2, -2;", {}, 0xffffffff},
      {"fns.b32 d32, 0xaaaaaaaa, 2, 0;", {}, 0xffffffff},
      {"fns.b32 d32, 0xaaaaaaaa, 31, 0;", {}, 31},
      {"szext.wrap.s32 d32, 0x1a, 36;", {}, 0xfffffffa},
      {"szext.wrap.u32 d32, 0x1a, 36;", {}, 0xa},
      {"szext.wrap.s32 d32, -1, 32;", {}, 0},
      {"szext.clamp.s32 d32, 0x8000001a, 256;", {}, 0x8000001a},
      {"slct.u32.s32 d32, 1, 2, a32;", {0x80000000}, 2},
      {"slct.u32.f32 d32, 1, 2, a32;", {0x80000000}, 1},
      {"slct.u32.f32 d32, 1, 2, a32;", {nan32}, 2},
      {"slct.b64.f32 d64, b64, c64, a32;", {0x80000001, top, ones}, ones},
      {"slct.ftz.b64.f32 d64, b64, c64, a32;", {0x80000001, top, ones}, top},
      {"cnot.b64 d64, a64;", {top}, 0},
      {"add.u16 %h0, a16, 1; cnot.b16 d16, %h0;", {0xffff}, 1},
      {"setp.eq.u32 %p0, 0, 0; lop3.and.b32 %r0|%p1, a32, b32, c32, 0x80, %p0;"
       "selp.b32 d32, %r0, 9, %p1;",
       {6, 3, 7},
       2},
      {"setp.eq.u32 %p0, 0, 1; lop3.or.b32 _|%p1, a32, b32, c32, 0x80, %p0;"
       "selp.b32 d32, 1, 9, %p1;",
       {4, 3, 7},
       9},
  });
}

TEST_CASE("cvt.pack and .satfinite clamp, and .xorsign.abs multiplies the signs") {
  check_all({
      {"cvt.pack.sat.u16.s32 d32, 70000, -1;", {}, 0xffff0000},
      {"cvt.pack.sat.s16.s32 d32, -2, -70000;", {}, 0xfffe8000},
      {"cvt.pack.sat.s8.s32.b32 d32, 300, -3, 0x12345678;", {}, 0x56787ffd},
      {"cvt.pack.sat.u4.s32.b32 d32, 5, 99, 0x12345678;", {}, 0x3456785f},
      {"cvt.pack.sat.s2.s32.b32 d32, -9, 9, 1;", {}, 0x19},
      {"cvt.rn.satfinite.f16.f32 d16, a32;", {0xff800000}, 0xfbff},
      {"cvt.rn.satfinite.f16.f32 d16, a32;", {nan32}, 0x7fff},
      {"cvt.rn.relu.satfinite.f16x2.f32 d32, 65520.0, -1e9;", {}, 0x7bff0000},
      {"cvt.rn.satfinite.bf16x2.f32 d32, a32, 1.0;", {0x7f7fffff}, 0x7f7f3f80},
      {"min.xorsign.abs.f32 d32, 1.0, -2.0;", {}, 0xbf800000},
      {"max.xorsign.abs.f32 d32, -1.0, -2.0;", {}, 0x40000000},
      {"max.xorsign.abs.f32 d32, a32, 1.0;", {0xffc00000}, 0xbf800000},
      {"max.NaN.xorsign.abs.f32 d32, a32, -1.0;", {nan32}, nan32},
      {"min.xorsign.abs.f16x2 d32, a32, b32;", {0xbc004000, 0x4000bc00}, 0xbc00bc00},
      {"max.xorsign.abs.f16 d16, a16, b16;", {0xfe00, 0x3c00}, 0xbc00},
  });
}

TEST_CASE("atomics store what the manual says") {
  check_all({
      {"atom.inc.u32 %r0, [%mine], 5; ld.u32 d32, [%mine];", {5}, 0},
      {"atom.dec.u32 %r0, [%mine], 5; ld.u32 d32, [%mine];", {0}, 5},
      {"atom.min.s32 %r0, [%mine], -1; ld.u32 d32, [%mine];", {3}, 0xffffffff},
      {"red.global.max.u64 [%mine], b64; ld.u64 d64, [%mine];", {3, top}, top},
      {"atom.cas.b16 %h0, [%mine], 3, 9; ld.u32 d32, [%mine];", {0x10003}, 0x10009},
      {"atom.cas.b32 %r0, [%mine], 4, 9; ld.u32 d32, [%mine];", {3}, 3},
      {"atom.exch.b32 d32, [%mine], 4;", {3}, 3},
      {"red.add.noftz.f16x2 [%mine], a32; ld.u32 d32, [%mine];", {0x3c000001}, 0x40000002},
      {"red.add.f32 [%mine], a32; ld.u32 d32, [%mine];", {1}, 0},
      {".shared .u32 s; st.shared.u32 [s], a32; red.shared.add.f32 [s], a32; ld.u32 d32, [s];",
       {1},
       2},
  });
}

TEST_CASE("a product is fused only where every use of it is an unrounded sum in its block") {
  // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, which rounding the product loses.
  const Operands operands{0x3f800800, 0x3f800800, 0x3f801000};
  const uint64_t fused = 0x33800000;
  check_all({
      {"mul.f32 %r2, a32, b32; sub.f32 d32, %r2, c32;", operands, fused},
      {"mul.f32 %r2, a32, b32; sub.f32 d32, c32, %r2;", operands, fused | 0x80000000},
      {"mul.f32 %r2, a32, b32; mov.b32 a32, 0; sub.f32 d32, %r2, c32;", operands, fused},
      {"mul.rn.f32 %r2, a32, b32; sub.f32 d32, %r2, c32;", operands, 0},
      {"mul.f32 %r2, a32, b32; sub.rn.f32 d32, %r2, c32;", operands, 0},
      {"mul.f32 %r2, a32, b32; sub.f32 d32, %r2, c32; st.f32 [%mine], %r2;", operands, 0},
      {"mul.f32 %r2, a32, b32; bra next; next: sub.f32 d32, %r2, c32;", operands, 0},
      {"mul.f16 %h0, a16, a16; sub.f16 d16, %h0, b16;", {0x3c10, 0x3c20}, 0x0c00},
      {"mul.f64 %x0, a64, a64; sub.f64 d64, %x0, b64;",
       {0x3ff0000001000000, 0x3ff0000002000000},
       0x3c70000000000000},
  });
}

TEST_CASE("each approximate instruction is reported once a case, and exact ones never") {
  const Evaluator evaluator(
      "ex2.approx.f32 %r0, a32; ex2.approx.f32 %r0, %r0; rcp.rn.f32 d32, %r0;");
  const Case run;
  evaluator({{}, {}});
  evaluator({{}});
  REQUIRE(run.reports("approximate").size() == 1);
  CHECK(run.reports("approximate")[0].message == "ex2.approx.f32");
}

TEST_CASE("dot products extend each part as its own type says") {
  const Operands operands{0xff02fe04, 0x80030507, 1000};
  check_all({
      {"dp4a.u32.u32 d32, a32, b32, c32;", operands, 1000 + 4 * 7 + 254 * 5 + 2 * 3 + 255 * 128},
      {"dp4a.s32.s32 d32, a32, b32, c32;", operands, 1000 + 4 * 7 - 2 * 5 + 2 * 3 + 128},
      {"dp4a.s32.u32 d32, a32, b32, c32;", operands, 1000 + 4 * 7 - 2 * 5 + 2 * 3 - 128},
      {"dp2a.lo.u32.u32 d32, a32, b32, c32;", operands, 1000 + 0xfe04 * 7 + 0xff02 * 5},
      {"dp2a.hi.s32.s32 d32, a32, b32, c32;", operands, 1000 - 508 * 3 + 254 * 128},
  });
}

TEST_CASE("a conversion to tf32 keeps 10 bits of the fraction") {
  check_all({
      {"cvt.rna.tf32.f32 d32, a32;", {0x3f800fff}, one},
      {"cvt.rna.tf32.f32 d32, a32;", {0xbf801000}, 0xbf802000},
      {"cvt.rn.tf32.f32 d32, a32;", {0x3f801000}, one},
      {"cvt.rn.tf32.f32 d32, a32;", {0x3f803000}, 0x3f804000},
      {"cvt.rz.tf32.f32 d32, a32;", {0x3f801fff}, one},
      {"cvt.rn.relu.tf32.f32 d32, a32;", {0xbf800000}, 0},
      {"cvt.rna.tf32.f32 d32, a32;", {0x7f7fffff}, 0x7f800000},
      {"cvt.rna.satfinite.tf32.f32 d32, a32;", {0xff7fffff}, 0xff7fe000},
      {"cvt.rna.tf32.f32 %r0, a32; testp.notanumber.f32 %p0, %r0; selp.u32 d32, 1, 0, %p0;",
       {0x7f800001},
       1},
  });
}

}  // namespace instructions_test
