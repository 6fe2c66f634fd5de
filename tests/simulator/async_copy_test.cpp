// cp.async, with the values that the PTX manual gives.
#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace async_copy_test {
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

TEST_CASE("a copy's destination may not be read until its group is waited for") {
  const Verdicts early{"race"};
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

TEST_CASE("a copy's source and destination may not be written before the wait") {
  const std::string wait = "cp.async.wait_all;";
  const std::string from_elsewhere = "cp.async.ca.shared.global [%r6], [%mine+16], 4;";
  const auto write = GENERATE_COPY(as<std::string>{}, "st.u8 [%mine+15], 9;",
                                   "st.shared.u32 [%r6+12], 9;", from_elsewhere);
  CHECK(verdicts({prepare + copy + write + wait}) == Verdicts{"race"});
  CHECK(verdicts({prepare + copy + wait + write + wait}) == clean);
  CHECK(verdicts({prepare + copy + "ld.u32 %r2, [%mine]; st.u32 [%mine+16], 9;" + wait}) == clean);
  // A barrier does not finish another thread's copy.
  const std::string neighbour = "bar.sync 0; xor.b64 %x0, %mine, 1024; st.u32 [%x0], 9;";
  CHECK(run_checked({prepare + copy + neighbour + wait})
            .faults.at(0)
            .message.ends_with("from there"));
  CHECK(verdicts({prepare + copy + wait + neighbour}) == clean);
}

TEST_CASE("a race with a copy names the copy's line") {
  const Report race =
      run_checked({prepare + "\n.loc 1 3 0\n" + copy + "\n.loc 1 5 0\n" + publish}).faults.at(0);
  CHECK(race.message.ends_with("before it had waited for its cp.async to there"));
  CHECK(race.line == 5);
  CHECK(race.other_line == 3);
}

TEST_CASE("threads may repeat each other's copies, and garbage stays garbage in a copy") {
  CHECK(verdicts({prepare +
                  "bar.sync 0; cp.async.cg.shared.global [s], [%base], 16; cp.async.wait_all;"}) ==
        clean);
  const auto through_copy = [](const std::string& size) {
    return verdicts({prepare +
                     "ld.shared.u32 %r2, [%own+2048]; st.u32 [%mine+4], %r2;"
                     "cp.async.ca.shared.global [%r6], [%mine], 16, " +
                     size + "; cp.async.wait_all; st.u32 [%mine+4], 0;" + publish});
  };
  CHECK(through_copy("4") == clean);
  CHECK(through_copy("5") == Verdicts{"uninitialized_read"});
}

}  // namespace async_copy_test
