// The line where a NaN or an infinity is made.

#include "tests/support/catch.hpp"
#include "tests/support/nightly.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::non_finite_test {
namespace {

std::string marked_origin(const std::string& comment) {
  return line_of("mutants.cu", comment, "product");
}

// The origin of the kernel's `special_value`; null if that has none.
Json origin_in(const std::string& kernel, const Words& more = {}) {
  const Project project;
  const Outcome outcome = project.opsweep(
      with({"run", "--impl", OPSWEEP_MUTANTS, "--kernel", kernel, "--seed", "1"}, more));
  INFO(outcome.text);
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  for (const Json& finding : outcome.kernel(kernel)["findings"]) {
    if (finding["cause"] != "special_value") continue;
    CHECK(has(outcome.text, "  made at   ") == finding.contains("origin"));
    return finding.value("origin", Json());
  }
  FAIL("there is no special_value");
  return {};
}

TEST_CASE("a NaN is followed back to the instruction that made it on the way to that output") {
  const Json overflow = origin_in("overflowing_softmax", {"--cases", "40"});
  CHECK(has(overflow.at("source"), marked_origin("the overflow") + " in overflowing_softmax"));
  CHECK(has(overflow.at("message"), " made inf from "));

  const Json difference = origin_in("subtracts_infinities");
  CHECK(has(difference.at("source"), marked_origin("the difference of infinities")));
  CHECK(difference.at("message") == "sub.rn.f32 made NaN from inf and inf");

  CHECK(origin_in("passes_nan_on").is_null());
  CHECK(origin_in("twin_arguments", {"--cases", "3", "--shape", "1"}).is_null());
  for (const std::string kernel :
       {"upper_half", "other_lane", "atomic_sum", "log_of_zero", "larger_of_two"})
    CHECK(has(origin_in(kernel, {"--cases", "3", "--shape", "2"}).at("source"),
              marked_origin("origin of " + kernel)));
}

}  // namespace
}  // namespace opsweep::test::non_finite_test
