// cp.async, with the values that the PTX manual gives.
#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace {

// Each thread has 16 bytes to copy at %mine, and room for them at %r6 and at %r6+1024.
const std::string prepare = R"(
  st.v4.u32 [%mine], {0x04030201, 0x08070605, 0x0c0b0a09, 0x100f0e0d};
  mov.u32 %r6, s; mad.lo.u32 %r6, %t, 16, %r6;)";
const std::string publish =
    "ld.shared.v4.u32 {%r2, %r3, %r4, %r5}, [%r6]; st.v4.u32 [%mine+16], {%r2, %r3, %r4, %r5};";
const std::string copy = "cp.async.cg.shared.global [%r6], [%mine], 16;";
const std::string commit = "cp.async.commit_group;";

}  // namespace

TEST_CASE("cp.async fills with zeros past its source size") {
  const Outcome outcome = run_checked(
      {prepare + "cp.async.ca.shared.global [%r6], [%mine], 16, %t; cp.async.wait_all;" + publish,
       17});
  REQUIRE(outcome.faults.empty());
  const auto* bytes = reinterpret_cast<const uint8_t*>(outcome.output.data());
  for (int size = 0; size <= 16; ++size) {
    for (int i = 0; i < 16; ++i) CHECK(bytes[32 * size + 16 + i] == (i < size ? i + 1 : 0));
  }
}

TEST_CASE("cp.async reads nothing where its source size is zero") {
  const std::string from_null = "mov.u64 %x0, 0; cp.async.cg.shared.global [%r6], [%x0], 16, ";
  CHECK(verdicts({prepare + from_null + "0; cp.async.wait_all;" + publish}) == clean);
  CHECK(verdicts({prepare + from_null + "16;"}) == Verdicts{"out_of_bounds"});
}

TEST_CASE("a copy's destination is garbage until its group is waited for") {
  const Verdicts early{"uninitialized_read"};
  const std::string later = "cp.async.ca.shared.global [%r6+1024], [%mine], 8;" + commit;
  CHECK(verdicts({prepare + copy + commit + publish}) == early);
  CHECK(verdicts({prepare + copy + "cp.async.wait_group 0;" + publish}) == early);
  CHECK(verdicts({prepare + copy + commit + later + "cp.async.wait_group 1;" + publish}) == clean);
  CHECK(verdicts({prepare + later + copy + commit + "cp.async.wait_group 1;" + publish}) == early);
}

TEST_CASE("other threads need a barrier after the wait") {
  const std::string neighbours = "xor.b32 %r6, %r6, 16;" + publish;
  CHECK(verdicts({prepare + copy + "cp.async.wait_all; bar.sync 0;" + neighbours}) == clean);
  CHECK(verdicts({prepare + copy + "bar.sync 0; cp.async.wait_all;" + neighbours}) ==
        Verdicts{"race"});
}
