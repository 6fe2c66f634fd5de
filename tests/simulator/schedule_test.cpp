// What schedules change, what they must not, and which barriers are divergent.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "tests/simulator/support/checked_kernel.hpp"
#include "tests/support/catch.hpp"

namespace schedule_test {
namespace {

// The ticket that each thread, or each whose %t is a multiple of `every`, drew from one counter.
std::vector<uint32_t> tickets(unsigned threads, unsigned blocks, unsigned every,
                              uint64_t schedule) {
  const Outcome outcome = run_checked({"rem.u32 %r2, %t, " + std::to_string(every) +
                                           "; setp.ne.u32 %p0, %r2, 0; @%p0 exit;"
                                           "atom.add.u32 %r2, [%base], 1; st.u32 [%mine+4], %r2;",
                                       threads, blocks},
                                      schedule);
  std::vector<uint32_t> drawn;
  for (size_t i = 0; i < threads * blocks; i += every)
    drawn.push_back(outcome.output.at(8 * i + 1));
  return drawn;
}

}  // namespace

TEST_CASE("schedule 0 runs in order, and schedule 1 in reverse") {
  std::vector<uint32_t> rising(12);
  std::iota(rising.begin(), rising.end(), 0);
  CHECK(tickets(96, 4, 32, 0) == rising);
  CHECK(tickets(96, 4, 32, 1) == std::vector(rising.rbegin(), rising.rend()));
}

TEST_CASE("other schedules differ, repeat, and run every thread once") {
  std::set<std::vector<uint32_t>> orders;
  for (uint64_t schedule = 2; schedule < 22; ++schedule) {
    std::vector<uint32_t> drawn = tickets(96, 5, 1, schedule);
    CHECK(tickets(96, 5, 1, schedule) == drawn);
    orders.insert(drawn);
    std::ranges::sort(drawn);
    for (uint32_t i = 0; i < drawn.size(); ++i) REQUIRE(drawn[i] == i);
  }
  CHECK(orders.size() == 20);
}

TEST_CASE("a schedule chooses which side of a branch goes first") {
  const CheckedKernel sides{
      "@%first bra last; atom.exch.b32 %r2, [%base], 1; exit; last: atom.exch.b32 %r2, [%base], 2;",
      2};
  CHECK(run_checked(sides, 0).output.at(0) == 2);
  CHECK(run_checked(sides, 1).output.at(0) == 1);
}

TEST_CASE("schedules split a warp, so a volatile reduction needs its __syncwarp") {
  const auto sums = [](const std::string& sync) {
    std::string body =
        "st.shared.u32 [%own], 1; st.shared.u32 [%own+128], 0; bar.sync 0; mov.u32 %r2, 1;";
    for (int step = 64; step >= 4; step /= 2) {
      body += fmt::format(
          "ld.volatile.shared.u32 %r3, [%own+{0}]; add.u32 %r2, %r2, %r3; {1}"
          "st.volatile.shared.u32 [%own], %r2; {1}",
          step, sync);
    }
    std::set<uint32_t> results;
    for (uint64_t schedule = 0; schedule < 13; ++schedule)
      results.insert(run_checked({body + "st.u32 [%mine], %r2;", 32}, schedule).output.at(0));
    return results;
  };
  CHECK(sums("").size() > 1);
  CHECK(sums("bar.warp.sync -1;") == std::set<uint32_t>{32});
}

TEST_CASE("a split warp comes together for its active mask") {
  for (uint64_t schedule = 0; schedule < 13; ++schedule) {
    CHECK(run_checked(
              {"ld.volatile.u32 %r2, [%base+4]; activemask.b32 %r2; st.u32 [%mine], %r2;", 32},
              schedule)
              .output.at(0) == UINT32_MAX);
  }
}

TEST_CASE("blocks may wait for each other") {
  const auto wait_for = [](int arrivals) {
    return "@%first red.add.u32 [%base], 1; wait: ld.volatile.u32 %r2, [%base]; setp.lt.u32 %p0, "
           "%r2, " +
           std::to_string(arrivals) + "; @%p0 bra wait;";
  };
  CHECK(verdicts({wait_for(100), 64, 100}) == clean);
  CHECK(run_checked({wait_for(4), 64, 3}, 3).faults.at(0).kind == "timeout");
}

TEST_CASE("all threads must come to the same __syncthreads") {
  const Verdicts divergent{"bad_sync"};
  const std::string low = "setp.lt.u32 %p0, %t, 40;";
  const auto both_sides = [&](const std::string& barrier) {
    return low + "@%p0 bra low;\n.loc 1 3 0\n" + barrier + " 0; exit; low:\n.loc 1 5 0\n" +
           barrier + " 0;";
  };
  CHECK(verdicts({both_sides("bar.sync")}) == divergent);
  CHECK(verdicts({both_sides("barrier.sync")}) == clean);
  const Report report = run_checked({both_sides("bar.sync")}).faults.at(0);
  CHECK(report.line == 5);
  CHECK(report.other_line == 3);

  const std::string store = "st.u32 [%mine], 1;";
  CHECK(verdicts({low + "@!%p0 bra past; bar.sync 0; past:" + store}) == divergent);
  CHECK(verdicts({low + store + "@!%p0 exit; bar.sync 0;" + store}) == clean);
  CHECK(verdicts({low + "@!%p0 bra early; bar.sync 0;" + store + "exit; early:" + store}) == clean);
  CHECK(verdicts({"mov.u32 %r2, %t; again: bar.sync 0;" + store +
                  "add.u32 %r2, %r2, 64; setp.lt.u32 %p0, %r2, 100; @%p0 bra again;"}) == clean);
}

TEST_CASE("lanes that wait at a shuffle keep their operands while others run") {
  const Outcome outcome = run_checked({R"(
    and.b32 %r2, %t, 1; setp.eq.u32 %p0, %r2, 1; @%p0 bra odd;
    shfl.sync.bfly.b32 %r3, %t, 1, 31, -1; bra done;
    odd: mad.lo.u32 %r4, %t, 3, 1; shfl.sync.bfly.b32 %r3, %r4, 1, 31, -1;
    done: st.u32 [%mine], %r3;)",
                                       32});
  for (uint32_t t = 0; t < 32; ++t)
    CHECK(outcome.output.at(8 * t) == (t % 2 == 1 ? t - 1 : 3 * t + 4));
}

}  // namespace schedule_test
