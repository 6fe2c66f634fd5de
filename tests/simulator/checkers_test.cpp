// The bounds, alignment and input checkers, on faulty accesses and on their correct neighbours.
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace checkers_test {
namespace {

// One allocation that holds two tensors, as a worker lays them out.
struct Arena {
  Buffer<float> buffer{1024};
  float* a = buffer.data() + 64;
  float* y = buffer.data() + 512;
  Case run{{.regions = {{"input a", a, 1024, 4, 1, 0}, {"output y", y, 1036, 4, 0, 0}}}};
};

std::string faults_of(const std::string& body, size_t shared_bytes = 0) {
  const Arena arena;
  PtxKernel(body, ".extern .shared .align 4 .b8 dynamic[]; .const .u32 fixed;")
      .run(arena.y, 1, 1, shared_bytes);
  std::string faults = arena.run.faults();
  const std::string thread = "thread (0,0,0) of block (0,0,0) ";
  if (const size_t at = faults.find(thread); at != std::string::npos)
    faults.erase(at, thread.size());
  return faults;
}

}  // namespace

TEST_CASE("the first thread past a tensor's end is named") {
  const Arena arena;
  const PtxKernel fill("mad.wide.u32 %x0, %r0, 4, %base; st.global.f32 [%x0], 1.0;");
  CHECK(fill.run(arena.y, 259) == cudaSuccess);
  CHECK(arena.run.faults().empty());
  CHECK(fill.run(arena.y, 256, 2) == cudaErrorIllegalAddress);
  CHECK(arena.run.faults() ==
        "out_of_bounds: thread (3,0,0) of block (1,0,0) wrote 4 bytes at element 259 of output y, "
        "which has 259");
}

TEST_CASE("an access must lie wholly in one span of the right space") {
  CHECK(faults_of("ld.v2.u32 {%r0, %r1}, [%base+1024];").empty());
  CHECK(faults_of("ld.v4.u32 {%r0, %r1, %r2, %r3}, [%base+1024];") ==
        "out_of_bounds: read 16 bytes at element 256 of output y, which has 259");
  CHECK(faults_of("red.add.u32 [%base-4], 1;") ==
        "out_of_bounds: atomically updated 4 bytes at element -1 of output y, which has 259");
  CHECK(faults_of("mov.u64 %x0, 0; ld.u8 %r0, [%x0+8];") ==
        "out_of_bounds: read 1 byte at address 0x8, through a null pointer");
  CHECK(faults_of(".shared .u32 s[4], t[4]; st.shared.u32 [s+12], 0;").empty());
  CHECK(faults_of(".shared .u32 s[4], t[4]; st.shared.u32 [s+16], 0;") ==
        "out_of_bounds: wrote 4 bytes at byte 16 of shared variable s, which has 16 bytes");
  CHECK(faults_of("st.shared.u32 [dynamic+4], 0;", 8).empty());
  CHECK(faults_of("st.shared.u32 [dynamic+8], 0;", 8) ==
        "out_of_bounds: wrote 4 bytes at byte 8 of dynamic shared memory, which has 8 bytes");
  CHECK(faults_of(".local .u64 l; ld.local.u64 %x0, [l+8];") ==
        "out_of_bounds: read 8 bytes at byte 8 of local memory, which has 8 bytes");
  CHECK(faults_of("cvta.const.u64 %x0, fixed; ld.u32 %r0, [%x0];").empty());
  CHECK(faults_of("cvta.const.u64 %x0, fixed; st.u32 [%x0], 0;").ends_with("may only read there"));
  CHECK(faults_of("cvta.shared.u64 %x0, dynamic; ld.global.u32 %r0, [%x0];", 4)
            .ends_with("another state space"));
}

TEST_CASE("an address must be a multiple of the whole access's size") {
  CHECK(faults_of("st.v4.u32 [%base+16], {0, 0, 0, 0};").empty());
  CHECK(faults_of("st.v4.u32 [%base+8], {0, 0, 0, 0};") ==
        "misaligned: wrote 16 bytes at element 2 of output y, which has 259; the address is 8 past "
        "a multiple of 16");
}

TEST_CASE("shared variables are packed in order, each no better aligned than it is declared") {
  const auto vector_store = [](const std::string& declarations) {
    return faults_of(declarations + "st.shared.v4.u32 [second], {0, 0, 0, 0};");
  };
  CHECK(vector_store(".shared .u32 first[5], second[4];").starts_with("misaligned"));
  CHECK(vector_store(".shared .u32 first[8], second[4];").empty());
  CHECK(vector_store(".shared .u32 first[5]; .shared .align 16 .u32 second[4];").empty());
}

TEST_CASE("lanes whose addresses lie gigabytes apart are each checked") {
  const Arena arena;
  PtxKernel(
      "cvt.u64.u32 %x0, %t; shl.b64 %x0, %x0, 32; add.u64 %x0, %x0, %base; ld.u32 %r0, [%x0];")
      .run(arena.y, 2);
  CHECK(arena.run.faults().starts_with("out_of_bounds: thread (1,0,0)"));
}

TEST_CASE("cache policies and hints change no value") {
  CHECK(evaluate(R"(
    createpolicy.fractional.L2::evict_last.L2::evict_first.b64 %x0, 0.25;
    createpolicy.range.L2::evict_first.b64 %x1, [%base], 64, 128; createpolicy.cvt.L2.b64 %x2, %x1;
    st.global.L2::cache_hint.u32 [%mine], 40, %x0; red.global.add.L2::cache_hint.u32 [%mine], 1, %x1;
    atom.global.add.L2::cache_hint.u32 %r2, [%mine], 1, %x2; prefetchu.L1 [%mine];
    applypriority.global.L2::evict_normal [%base], 128;
    ld.global.L1::evict_last.L2::cache_hint.u32 d32, [%mine], %x0;)") == 42);
}

TEST_CASE("a parameter at a computed address is checked like any memory") {
  const auto load = [](const std::string& offset) {
    return "mov.b64 %x0, pointer; cvt.u64.u32 %x1, " + offset +
           "; add.u64 %x0, %x0, %x1; ld.param.u32 %r2, [%x0];";
  };
  const std::string index = "mov.u32 %r3, %ctaid.x; add.u32 %r3, %r3, ";
  CHECK(faults_of(index + "4;" + load("%r3")).empty());
  CHECK(faults_of(index + "2;" + load("%r3")).starts_with("misaligned: "));
  CHECK(faults_of(index + "8;" + load("%r3")).starts_with("out_of_bounds: "));
  // Each lane reads its own half of the pointer.
  const std::string own_half = "shl.b32 %r3, %t, 2;" + load("%r3") +
                               "cvt.u64.u32 %x2, %r2; shl.b32 %r3, %t, 5; shr.u64 %x3, %base, %r3;"
                               "and.b64 %x3, %x3, 0xffffffff; sub.u64 d64, %x2, %x3;";
  CHECK(evaluate_block(own_half, 2) == std::vector<uint64_t>{0, 0});
  CHECK_THROWS(evaluate_block(own_half, 3));
}

TEST_CASE("a store to an input is reported once and is no fault") {
  const Arena arena;
  CHECK(PtxKernel("ld.u32 %r0, [%mine];").run(arena.a, 4) == cudaSuccess);
  CHECK(arena.run.faults().empty());
  CHECK(PtxKernel("st.u32 [%mine], 1; st.u32 [%mine+4], 1;").run(arena.a, 4) == cudaSuccess);
  CHECK(arena.run.faults() ==
        "input_written: thread (0,0,0) of block (0,0,0) wrote 4 bytes at element 0 of input a, "
        "which has 256");
}

TEST_CASE("an output may cover an input") {
  const Buffer<float> both(8);
  const Case run(
      {.regions = {{"input a", both.data(), 32, 4, 1, 0}, {"output y", both.data(), 32, 4, 0, 0}}});
  CHECK(PtxKernel("st.u32 [%base], 1;").run(both.data()) == cudaSuccess);
  CHECK(run.faults().empty());
}

TEST_CASE("a launcher's fill is held to the regions too") {
  const Arena arena;
  RUNTIME(cudaMemsetAsync)(arena.y, 0, 1036, nullptr);
  CHECK(arena.run.faults().empty());
  RUNTIME(cudaMemsetAsync)(arena.y, 0, 1040, nullptr);
  CHECK(arena.run.faults() ==
        "out_of_bounds: cudaMemsetAsync wrote 1040 bytes at element 0 of output y, which has 259");
}

TEST_CASE("freed memory and host memory are out of bounds") {
  const Case run;
  const PtxKernel load("ld.u32 %r0, [%base];");
  const Buffer<int> buffer(1);
  const int on_host = 0;
  CHECK(load.run(buffer.data()) == cudaSuccess);
  RUNTIME(cudaFree)(buffer.data());
  CHECK(load.run(GENERATE(true, false) ? buffer.data() : &on_host) == cudaErrorIllegalAddress);
}

}  // namespace checkers_test
