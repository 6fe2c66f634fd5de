// What a loaded value is used for is followed through calls.
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace called_functions_test {
namespace {

// Each thread passes a plain load of a maximum to the function, while others still update it.
std::string faults_when_passed_to(const std::string& function) {
  const Buffer<uint32_t> words(1024);
  const Case run;
  PtxKernel(
      R"(
    red.max.u32 [%base], %t; ld.u32 %r2, [%base];
    { .param .b32 in; .param .b32 out; st.param.b32 [in], %r2; call (out), )" +
          function + R"(, (in);
      ld.param.b32 %r3, [out]; }
    st.u32 [%mine+4], %r3;)",
      ".func (.param .b32 y) " + function +
          "(.param .b32 x) { .reg .b32 %v; ld.param.b32 %v, [x]; st.param.b32 [y], %v; ret; }")
      .run(words.data(), 64);
  return run.faults();
}

}  // namespace

TEST_CASE("only a call of a compare-and-swap excuses a load that races with an atomic") {
  CHECK(faults_when_passed_to("identity").starts_with("race: "));
  CHECK(faults_when_passed_to("__uAtomicCAS").empty());
}

}  // namespace called_functions_test
