#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::hidden_faults_test {

TEST_CASE("a wrong value is reported beside a fault that does not explain it") {
  for (const auto& [fault, cause] :
       {std::pair<std::string, std::string>("split_barrier", "bad_sync"),
        {"race", "race"},
        {"overread", "out_of_bounds"}}) {
    // At this size every case has the other fault.
    const Outcome outcome = Project().sweep(
        fault + "_alone", {"--kernel", fault + "_and_value", "--shape", "100", "--cases", "20"});
    INFO(outcome.text);
    CHECK(outcome.causes(fault + "_alone") == std::set{cause});
    CHECK(outcome.causes(fault + "_and_value").contains(cause));
    CHECK(outcome.causes(fault + "_and_value").contains("wrong_value"));
  }
}

TEST_CASE("an over-read does not hide the use of other garbage") {
  const Outcome outcome = Project().sweep("overread_and_garbage", {"--cases", "20"});
  INFO(outcome.text);
  CHECK(outcome.causes("overread_and_garbage") ==
        std::set<std::string>{"out_of_bounds", "uninitialized_read"});
}

TEST_CASE("what follows from a fault is not reported beside it") {
  const Outcome outcome = Project().sweep(
      "scans_on", {"--kernel", "stages_overread", "--kernel", "loses_updates", "--cases", "20"});
  INFO(outcome.text);
  CHECK(outcome.causes("scans_on") == std::set<std::string>{"out_of_bounds"});
  CHECK(outcome.causes("stages_overread") == std::set<std::string>{"out_of_bounds"});
  CHECK(outcome.causes("loses_updates") == std::set<std::string>{"race"});
}

TEST_CASE("a fault in a helper gives the calls that led to it") {
  const Outcome outcome = Project().sweep("overread_alone", {"--cases", "20"});
  INFO(outcome.text);
  const Json& finding = outcome.kernel("overread_alone")["findings"].at(0);
  CHECK(has(finding["source"], line_of("hidden.cu", "the helper's load")));
  REQUIRE(finding["backtrace"].size() == 2);
  CHECK(has(finding["backtrace"][0], line_of("hidden.cu", "the inlined call")));
  CHECK(has(finding["backtrace"][1], line_of("hidden.cu", "the real call")));
}

}  // namespace opsweep::test::hidden_faults_test
