// The origin of a NaN or an infinity. tests/product/non_finite_test.cpp has whole kernels.
#include <fmt/core.h>

#include "simulator/engine/instructions/float_bits.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace non_finite_test {
namespace {

struct Traced {
  std::vector<uint32_t> words;
  std::string origin;  // "" if there is none
};

// The kernel's words are copied from the first half of a buffer to the second, where they are read.
// `last_byte` counts from there.
Traced run_traced(const std::string& body, unsigned threads, size_t last_byte) {
  const OnDevice device(90);
  constexpr size_t words = 512;
  const Buffer<uint32_t> buffer(2 * words);
  const Case run({.traces_non_finite = true});
  const PtxKernel kernel(
      ".reg .b32 %own, %id, %v<4>; .reg .b64 %out; .reg .f32 %f<4>;"
      "mov.u32 %own, s; mad.lo.u32 %own, %t, 16, %own; mad.wide.u32 %out, %t, 16, %base;" +
          body,
      ".shared .align 128 .b8 s[4096]; .shared .align 8 .b64 barrier;");
  expect_success(kernel.run(buffer.data(), threads));
  uint32_t* const copy = buffer.data() + words;
  expect_success(RUNTIME(cudaMemcpy)(copy, buffer.data(), 4 * words, cudaMemcpyDeviceToDevice));
  std::vector<uint32_t> all = buffer.read();
  RUNTIME(opsweep_sim_explain)(reinterpret_cast<char*>(copy) + last_byte);
  RUNTIME(opsweep_sim_end)();
  const std::vector<Report> origins = run.reports("non_finite");
  return {{all.begin() + words, all.end()}, origins.empty() ? "" : origins[0].message};
}

// Sets %v0 to %v3 to eight f16: each one's number over the divisor. `numbering` computes %id from
// %r7, the element's position in its thread.
std::string numbered_halves(const std::string& numbering, int divisor) {
  std::string text;
  for (int element = 0; element < 8; ++element) {
    text += fmt::format("mov.u32 %r7, {}; {} cvt.rn.f32.u32 %f0, %id; div.rn.f32 %f{}, %f0, {}.0;",
                        element, numbering, 1 + element % 2, divisor);
    if (element % 2 == 1) text += fmt::format("cvt.rn.f16x2.f32 %v{}, %f2, %f1;", element / 2);
  }
  return text;
}

const std::string each_its_own = "mad.lo.u32 %id, %t, 8, %r7; add.u32 %id, %id, 1;";
const std::string store = "st.v4.b32 [%out], {%v0, %v1, %v2, %v3};";
const std::string share =
    "st.shared.v4.b32 [%own], {%v0, %v1, %v2, %v3}; fence.proxy.async; bar.sync 0;";
const std::string take = "bar.sync 0; ld.shared.v4.b32 {%v0, %v1, %v2, %v3}, [%own];";

// Over 1 the numbers show where each f16 of the result comes from. Over 0 they are infinities,
// whose origins must be those numbers.
void check_origins(const std::string& body, const std::string& numbering = each_its_own,
                   unsigned threads = 32) {
  INFO(body);
  const Traced finite = run_traced(numbered_halves(numbering, 1) + body, threads, 1);
  CHECK(finite.origin.empty());
  for (size_t half = 0; half < size_t{8} * threads; half += threads + 3) {
    const float number = opsweep::sim::F16::widen(finite.words[half / 2] >> half % 2 * 16 & 0xffff);
    CHECK(run_traced(numbered_halves(numbering, 0) + body, threads, 2 * half + 1).origin ==
          fmt::format("div.rn.f32 made inf from {} and 0", number));
  }
}

std::string origin_of_word(const std::string& body, unsigned threads = 32) {
  return run_traced(body, threads, 3).origin;
}

const std::string by_group = "shr.u32 %id, %t, 2; add.u32 %id, %id, 1;";
const std::string sixteenths = "mov.b32 %r1, 0x2c002c00; mov.b32 %r2, 0;";
const std::string mma_f16 = "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r3, %r4}, ";
const std::string store_product = "st.v4.b32 [%out], {%r3, %r4, %r3, %r4};";

// %x0 describes lines of 16 bytes in `s`, whose second halves are 128 bytes on.
std::string wgmma(const std::string& types, const std::string& operands) {
  return "mov.u32 %r0, s; shr.u32 %r0, %r0, 4; cvt.u64.u32 %x0, %r0; or.b64 %x0, %x0, 0x80000;"
         "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16." +
         types + " " + operands +
         "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
}

}  // namespace

TEST_CASE("an origin follows its own value through the instructions that rearrange bits") {
  check_origins("prmt.b32 %v0, %v1, %v2, 0x3254; prmt.b32 %v3, %v3, %v0, 0x1076;" + store);
  check_origins(
      "mov.b64 %x0, {%v0, %v1}; mov.b64 {%v1, %v0}, %x0; mov.b32 {%h0, %h1}, %v2;"
      "mov.b32 %v2, {%h1, %h0};" +
      store);
  check_origins(
      "and.b32 %r0, %v0, 0xffff; shl.b32 %r1, %v1, 16; or.b32 %v3, %r0, %r1;"
      "shr.u32 %r0, %v2, 16; cvt.u16.u32 %h0, %r0; mov.b32 %v1, {%h0, %h0};" +
      store);
  check_origins("shfl.sync.bfly.b32 %v0, %v1, 5, 31, -1; shfl.sync.up.b32 %v2, %v3, 3, 0, -1;" +
                store);
  check_origins(
      "movmatrix.sync.aligned.m8n8.trans.b16 %v0, %v2;"
      "movmatrix.sync.aligned.m8n8.trans.b16 %v3, %v1;" +
      store);
}

TEST_CASE("an origin follows its own value through memory") {
  for (const char* order : {"", ".trans"}) {
    check_origins(fmt::format(
        "{} ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {{%v0, %v1, %v2, %v3}}, [%own]; {}", share,
        order, store));
    check_origins(fmt::format(
        "stmatrix.sync.aligned.m8n8.x4{}.shared.b16 [%own], {{%v0, %v1, %v2, %v3}}; {} {}", order,
        take, store));
  }
  check_origins(
      ".local .align 16 .b8 kept[16]; st.local.v4.b32 [kept], {%v0, %v1, %v2, %v3};"
      "ld.local.v2.b32 {%v2, %v3}, [kept]; ld.local.b32 %v0, [kept+12];" +
      store);
  check_origins(store + "cp.async.cg.shared.global [%own], [%out], 16; cp.async.wait_all;" + take +
                "st.v4.b32 [%out], {%v3, %v2, %v1, %v0};");
  check_origins(share +
                "wmma.load.c.sync.aligned.col.m16n16k16.shared.f16 {%v0, %v1, %v2, %v3}, [s], 16;"
                "wmma.store.d.sync.aligned.row.m16n16k16.f16 [%base], {%v0, %v1, %v2, %v3}, 16;");
}

TEST_CASE("an origin follows its own value through bulk copies and st.async") {
  const std::string expect =
      "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [barrier], 1; fence.proxy.async;"
      "bar.sync 0; @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 512;";
  const std::string wait = "W: mbarrier.try_wait.parity.shared.b64 %p1, [barrier], 0; @!%p1 bra W;";
  // The tile is used again as soon as the store has read it.
  check_origins(share +
                "setp.eq.u32 %p0, %t, 0;"
                "@%p0 cp.async.bulk.global.shared::cta.bulk_group [%base], [s], 512;"
                "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; bar.sync 0;"
                "st.shared.v4.b32 [%own], {%v3, %v2, %v1, %v0};");
  check_origins(store + expect +
                "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [s], "
                "[%base], 512, [barrier];" +
                wait + take + "st.v4.b32 [%out], {%v3, %v2, %v1, %v0};");
  check_origins(expect +
                "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%own], {%v1, %v0, "
                "%v3, %v2}, [barrier];" +
                wait + take + store);
}

TEST_CASE("a cell of a product has the origin of its own row, column or addend") {
  check_origins(
      sixteenths + mma_f16 + "{%v0, %v1, %v2, %v3}, {%r1, %r1}, {%r2, %r2};" + store_product,
      by_group);
  check_origins(
      sixteenths + mma_f16 + "{%r1, %r1, %r1, %r1}, {%v0, %v1}, {%r2, %r2};" + store_product,
      by_group);
  check_origins(sixteenths + mma_f16 + "{%r2, %r2, %r2, %r2}, {%r1, %r1}, {%v2, %v1};" +
                store_product);

  const auto from_shared_b = [](const std::string& is_transposed) {
    return share + sixteenths +
           wgmma("f16.f16.f16",
                 "{%r3, %r4}, {%r1, %r1, %r1, %r1}, %x0, 0, 1, 1, " + is_transposed) +
           store_product;
  };
  check_origins(from_shared_b("0"), "and.b32 %id, %t, 7; add.u32 %id, %id, 1;", 128);
  check_origins(from_shared_b("1"), "add.u32 %id, %r7, 1;", 128);
  check_origins(
      sixteenths + "st.shared.v4.b32 [%own], {%r1, %r1, %r1, %r1}; fence.proxy.async; bar.sync 0;" +
          wgmma("f16.f16.f16", "{%r3, %r4}, {%v0, %v1, %v2, %v3}, %x0, 0, 1, 1, 0") + store_product,
      by_group, 128);
}

TEST_CASE("a product or a bulk reduction that overflows is named, with its operands") {
  const std::string large =
      "mov.b32 %r1, 0x5c005c00; mov.b32 %r2, 0; st.shared.v4.b32 [%own], {%r1, %r1, %r1, %r1};"
      "fence.proxy.async; bar.sync 0;";
  CHECK(origin_of_word(large + mma_f16 + "{%r1, %r1, %r1, %r1}, {%r1, %r1}, {%r2, %r2};" +
                       store_product) == "mma made inf from 0 and 16 products, such as 256 * 256");
  CHECK(origin_of_word(
            large + wgmma("f16.f16.f16", "{%r3, %r4}, %x0, %x0, 0, 1, 1, 0, 0") + store_product,
            128) == "wgmma made inf from 0 and 16 products, such as 256 * 256");
  CHECK(origin_of_word(
            "mov.b32 %r1, 0x7f000000; st.b32 [%base], %r1; st.shared.v4.b32 [s], {%r1, %r1, %r1, "
            "%r1};"
            "fence.proxy.async; cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 "
            "[%base], [s], 16;"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
            1) == "a bulk reduction made inf from 1.7014118e+38 and terms such as 1.7014118e+38");
}

TEST_CASE("a NaN that no instruction made has no origin, whatever its place held before") {
  CHECK(origin_of_word(numbered_halves(each_its_own, 0) + store + "st.b32 [%out], 0x7fc00000;")
            .empty());
}

}  // namespace non_finite_test
