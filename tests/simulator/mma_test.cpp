// mma.sync, ldmatrix, stmatrix and movmatrix, against the PTX manual's layouts.
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/simulator/support/matrices.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace mma_test {
namespace {

// The row and column of a lane's element i, where g is the manual's groupID and t its
// threadID_in_group. Each is the manual's own formula for that shape.
using Layout = std::pair<unsigned, unsigned> (*)(unsigned g, unsigned t, unsigned i);
#define LAYOUT(row, column) \
  [](unsigned g, unsigned t, [[maybe_unused]] unsigned i) { return std::pair{row, column}; }

const Layout accumulator = LAYOUT(i < 2 ? g : g + 8, t * 2 + (i & 1));

struct Variant {
  unsigned m;
  unsigned k;
  std::vector<std::array<std::string, 3>> types;  // of A, B and the accumulators
  Layout a;
  Layout b;
};

std::vector<Variant> variants() {
  using Types = std::vector<std::array<std::string, 3>>;
  const Types halves{{"f16", "f16", "f16"}, {"f16", "f16", "f32"}, {"bf16", "bf16", "f32"}};
  const Types integers{{"s8", "s8", "s32"}, {"u8", "s8", "s32"}, {"s8", "u8", "s32"}};
  Types bytes = integers;
  for (const char* a : {"e4m3", "e5m2"}) {
    for (const char* b : {"e4m3", "e5m2"})
      bytes.insert(bytes.end(), {{a, b, "f32"}, {a, b, "f16"}});
  }
  const Types doubles{{"f64", "f64", "f64"}};
  const Types wide_types{{"tf32", "tf32", "f32"}, doubles[0]};
  return {
      {8, 4, doubles, LAYOUT(g, t), LAYOUT(t, g)},
      {8, 16, integers, LAYOUT(g, t * 4 + i), LAYOUT(t * 4 + i, g)},
      {16, 4, wide_types, LAYOUT(i == 0 ? g : g + 8, t), LAYOUT(t, g)},
      {16, 8, halves, LAYOUT(i < 2 ? g : g + 8, t * 2 + (i & 1)), LAYOUT(t * 2 + i, g)},
      {16, 8, wide_types, LAYOUT(i == 0 || i == 2 ? g : g + 8, i < 2 ? t : t + 4),
       LAYOUT(i == 0 ? t : t + 4, g)},
      {16, 16, halves,
       LAYOUT(i < 2 || (i >= 4 && i < 6) ? g : g + 8, t * 2 + (i & 1) + (i < 4 ? 0 : 8)),
       LAYOUT(t * 2 + (i & 1) + (i < 2 ? 0 : 8), g)},
      {16, 16, doubles, LAYOUT(i % 2 == 0 ? g : g + 8, i % 2 == 0 ? i * 2 + t : i * 2 - 2 + t),
       LAYOUT(t + i * 4, g)},
      {16, 16, bytes, LAYOUT(i < 4 ? g : g + 8, t * 4 + (i & 3)), LAYOUT(t * 4 + i, g)},
      {16, 32, bytes,
       LAYOUT(i < 4 || (i >= 8 && i < 12) ? g : g + 8, t * 4 + (i & 3) + (i < 8 ? 0 : 16)),
       LAYOUT(t * 4 + (i & 3) + (i < 4 ? 0 : 16), g)},
  };
}

// Each lane has 256 bytes of memory, in which its fragments of A, B, C and D start 64 apart.
template <class Matrix, class Visit>
void for_each_element(Matrix& matrix, Layout layout, size_t operand, Visit visit) {
  for (size_t lane = 0; lane < 32; ++lane) {
    for (size_t i = 0; i < matrix.cells.size() / 32; ++i) {
      const auto [row, column] = layout(lane / 4, lane % 4, i);
      visit(matrix.cells.at(row * matrix.columns + column),
            lane * 256 + operand * 64 + i * matrix.bits() / 8);
    }
  }
}

TestMatrix run_mma(const Variant& variant, const std::array<TestMatrix, 3>& sources) {
  const auto& [a, b, c] = sources;
  const unsigned width = std::max(a.bits(), 32U);
  const auto registers = [&](const TestMatrix& matrix) {
    return unsigned(matrix.cells.size() * matrix.bits() / 32 / width);
  };
  std::string body =
      fmt::format(".reg .b{} a<8>, b<8>, c<8>; mad.wide.u32 %x0, %t, 256, %base;", width);
  std::vector<uint8_t> memory(size_t{32} * 256);
  for (size_t operand = 0; operand < 3; ++operand) {
    const TestMatrix& source = sources[operand];
    for_each_element(
        source, std::array{variant.a, variant.b, accumulator}[operand], operand,
        [&](uint64_t cell, size_t at) { std::memcpy(&memory[at], &cell, source.bits() / 8); });
    for (unsigned i = 0; i < registers(source); ++i) {
      body += fmt::format("ld.b{} {}{}, [%x0+{}];", width, "abc"[operand], i,
                          operand * 64 + i * width / 8);
    }
  }
  body +=
      fmt::format("mma.sync.aligned.m{0}n8k{1}.row.col.{4}.{2}.{3}.{4} {7}, {5}, {6}, {7};",
                  variant.m, variant.k, a.type, b.type, c.type, register_list("a", registers(a)),
                  register_list("b", registers(b)), register_list("c", registers(c)));
  for (unsigned i = 0; i < registers(c); ++i)
    body += fmt::format("st.b{} [%x0+{}], c{};", width, 192 + i * width / 8, i);

  const Case run;
  const Buffer<uint8_t> buffer(memory);
  PtxKernel(body).run(buffer.data(), 32);
  INFO(run.faults());
  REQUIRE(run.faults().empty());
  CHECK(run.reports("approximate").size() == (c.type == "f64" ? 1 : 0));
  memory = buffer.read();
  TestMatrix d{c.type, c.rows, c.columns};
  for_each_element(d, accumulator, 3, [&](uint64_t& cell, size_t at) {
    std::memcpy(&cell, &memory[at], d.bits() / 8);
  });
  return d;
}

// Every lane holds the same registers, so every element of D is the same sum.
uint64_t uniform_result(const std::string& body) { return evaluate_block(body, 32)[0]; }

std::string faults_of(const std::string& body, unsigned threads = 32) {
  const Case run;
  PtxKernel(body, ".shared .align 16 .b8 tile[512];").run(nullptr, threads);
  return run.faults();
}

const std::string any_mma =
    "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r2, %r3}, {%t}, {%t}, {%t, %t};";

}  // namespace

TEST_CASE("mma lays out each shape as the manual does") {
  std::mt19937_64 random(1);
  for (const Variant& variant : variants()) {
    for (const auto& [a, b, c] : variant.types) {
      INFO(fmt::format("m{} k{} {} {} {}", variant.m, variant.k, a, b, c));
      for (int trial = 0; trial < 10; ++trial) {
        const std::array sources{random_matrix(a, variant.m, variant.k, random),
                                 random_matrix(b, variant.k, 8, random),
                                 random_matrix(c, variant.m, 8, random)};
        CHECK(run_mma(variant, sources).values() == product_of(sources[0], sources[1], sources[2]));
      }
    }
  }
}

TEST_CASE("mma and wmma take float literals as addends, and drop the results named _") {
  const std::string ones = "mov.b32 %r0, 0x3c003c00; mov.f32 %r1, 2.0;";
  const auto mma = [&](const std::string& results) {
    return uniform_result(ones + "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 " + results +
                          ", {%r0, %r0}, {%r0}, {%r1, 0., -1.5, 0f3f800000};");
  };
  CHECK(mma("{d32, _, _, _}") == std::bit_cast<uint32_t>(10.0F));
  CHECK(mma("{_, d32, _, %r2}") == std::bit_cast<uint32_t>(8.0F));
  CHECK(mma("{_, _, d32, _}") == std::bit_cast<uint32_t>(6.5F));
  CHECK(mma("{_, _, _, d32}") == std::bit_cast<uint32_t>(9.0F));
  CHECK(uniform_result(
            ones +
            fmt::format(
                "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 "
                "{{_, _, _, _, _, _, _, d32}}, {0}, {0}, {{0., 0., 0., 0., 0., 0., 0., 0.5}};",
                "{%r0, %r0, %r0, %r0, %r0, %r0, %r0, %r0}")) == std::bit_cast<uint32_t>(16.5F));
}

TEST_CASE("an e5m2 factor may be infinite, and the same bits in e4m3 are a number") {
  const auto sum = [](const char* types) {
    return std::bit_cast<float>(uint32_t(uniform_result(fmt::format(
        "mma.sync.aligned.m16n8k16.row.col.f32.{}.f32 {{d32, _, _, _}}, {{0x7c, 0x7c}}, "
        "{{0xc0}}, {{0., 0., 0., 0.}};",
        types))));
  };
  CHECK(sum("e5m2.e4m3") == -INFINITY);
  CHECK(sum("e4m3.e5m2") == 4 * 384 * -2);
}

TEST_CASE("an fp8 mma is listed as approximate on sm_90, where a GPU emulates it") {
  const int architecture = GENERATE(89, 90);
  const OnDevice device(architecture);
  const Case run;
  std::string text = kernel_text(
      "mma.sync.aligned.m16n8k16.row.col.f16.e4m3.e4m3.f16 {%r2, %r3}, {%t, %t}, {%t}, {%t, %t};");
  PtxKernel(PtxKernel::Module{text.replace(text.find("sm_90"), 5, "sm_89")}).run(nullptr, 32);
  CHECK(run.faults().empty());
  CHECK(run.reports("approximate").size() == (architecture == 90 ? 1 : 0));
}

TEST_CASE("an integer mma wraps unless it is told to saturate") {
  const auto sum = [](const char* modifier, const char* a, const char* c) {
    return uniform_result(
        fmt::format("mma.sync.aligned.m8n8k16.row.col{0}.s32.s8.u8.s32 {{d32, %r1}}, {{{1}}}, "
                    "{{1}}, {{{2}, {2}}};",
                    modifier, a, c));
  };
  CHECK(sum("", "1", "0x7fffffff") == 0x80000003);
  CHECK(sum(".satfinite", "1", "0x7fffffff") == 0x7fffffff);
  CHECK(sum(".satfinite", "0xff", "0x80000001") == 0x80000000);
}

TEST_CASE("an f64 mma rounds each step as its modifier says") {
  const auto sum = [](const char* rounding) {
    return uniform_result(
        fmt::format("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64{} {{d64, %x1}}, {{1e-30}}, "
                    "{{1.0}}, {{1.0, 1.0}};",
                    rounding));
  };
  CHECK(sum("") == 0x3ff0000000000000);
  CHECK(sum(".rp") == 0x3ff0000000000004);
}

TEST_CASE("ldmatrix and stmatrix move the rows that lanes name, straight or transposed") {
  std::vector<uint16_t> numbers(512);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const unsigned count : {1, 2, 4}) {
    for (const bool transposes : {false, true}) {
      for (const bool loads : {false, true}) {
        // Lane l names row 31 - l of the tile, unless it has no row to name.
        const std::string body = fmt::format(
            R"(mad.wide.u32 %x0, %t, 16, %base; mov.u32 %r4, tile; mad.lo.u32 %r5, %t, 16, %r4;
            ld.v4.b32 {{%r0, %r1, %r2, %r3}}, [%x0]; st.shared.v4.b32 [%r5], {{%r0, %r1, %r2, %r3}};
            bar.sync 0; mad.lo.s32 %r4, %t, -16, %r4; setp.ge.u32 %p0, %t, {}; @%p0 mov.u32 %r4, 77777;
            {}matrix.sync.aligned.m8n8.x{}{}.shared.b16 {};
            {} st.v4.b32 [%x0+512], {{%r0, %r1, %r2, %r3}};)",
            8 * count, loads ? "ld" : "st", count, transposes ? ".trans" : "",
            loads ? register_list("%r", count) + ", [%r4+496]"
                  : "[%r4+496], " + register_list("%r", count),
            loads ? "" : "ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [%r5];");
        INFO(body);
        std::vector<uint16_t> expected = numbers;
        std::copy_n(numbers.begin(), 256, expected.begin() + 256);
        for (unsigned cell = 0; cell < 64 * count; ++cell) {
          const unsigned matrix = cell / 64;
          const unsigned row = transposes ? cell % 8 : cell / 8 % 8;
          const unsigned column = transposes ? cell / 8 % 8 : cell % 8;
          const unsigned in_tile = (31 - cell / 8) * 8 + cell % 8;
          const unsigned in_lanes = (row * 4 + column / 2) * 8 + matrix * 2 + column % 2;
          expected[256 + (loads ? in_lanes : in_tile)] = loads ? in_tile : in_lanes;
        }
        const Case run;
        const Buffer<uint16_t> buffer(numbers);
        PtxKernel(body, ".shared .align 16 .b8 tile[512];").run(buffer.data(), 32);
        INFO(run.faults());
        REQUIRE(run.faults().empty());
        CHECK(buffer.read() == expected);
      }
    }
  }
}

TEST_CASE("movmatrix transposes") {
  // The element in row r and column c is 8r + c.
  const auto got = evaluate_block(
      "mad.lo.u32 d32, %t, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 d32, d32;", 32);
  for (uint64_t lane = 0; lane < 32; ++lane) {
    const uint64_t low = lane % 4 * 16 + lane / 4;
    CHECK(got[lane] == (low | (low + 8) << 16));
  }
}

TEST_CASE("a matrix instruction needs the full warp") {
  CHECK(faults_of(any_mma).empty());
  CHECK(faults_of("setp.lt.u32 %p0, %t, 32; @%p0 " + any_mma, 40).empty());
  CHECK(faults_of(any_mma, 40).starts_with("bad_sync: "));
  CHECK(faults_of("setp.eq.u32 %p0, %t, 5; @%p0 exit;" + any_mma).starts_with("bad_sync: "));
  CHECK(faults_of("setp.lt.u32 %p0, %t, 16; @%p0 bra other;" + any_mma + "exit; other:" + any_mma)
            .starts_with("bad_sync: "));
}

TEST_CASE("the rows of ldmatrix are checked like any access") {
  const auto load = [](const char* address) {
    return faults_of(
        fmt::format("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r0}}, [{}];", address));
  };
  CHECK(load("tile+496").empty());
  CHECK(load("tile+8").starts_with("misaligned: "));
  CHECK(load("tile+512").starts_with("out_of_bounds: "));
}

TEST_CASE("other forms of mma are unsimulated") {
  for (const char* form : {"m8n8k16.col.row.s32.s8.s8.s32", "m8n8k32.row.col.s32.s4.s4.s32",
                           "m8n8k16.row.col.f32.s8.s8.f32", "m16n8k32.row.col.s32.s8.s8.s32"}) {
    CHECK(faults_of(
              fmt::format("mma.sync.aligned.{} {{%r2, %r3}}, {{%t}}, {{%t}}, {{%t, %t}};", form))
              .starts_with(fmt::format("unsimulated: the instruction mma.sync.aligned.{}", form)));
  }
}

}  // namespace mma_test
