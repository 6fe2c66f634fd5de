// With one batch, all jobs but one generate and judge for the one worker.
#include "core/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::pipeline_test {
namespace {

Outcome sweep(const Project& project, const std::string& kernel, const char* jobs,
              const Words& more = {}) {
  Words words{"run",     "--impl", OPSWEEP_LATE_FAULTS, "--kernel", kernel,   "--seed", "5",
              "--cases", "50",     "--shape",           "8x8",      "--jobs", jobs,     "--timeout",
              "2s"};
  words.insert(words.end(), more.begin(), more.end());
  return project.opsweep(words);
}

Words launches(const Project& project) {
  return split(trim(read_file(project / "launches")), '\n');
}

// The hash that the launcher gives this case's inputs.
std::string hash_of(const std::string& name) {
  const Project project;
  project.opsweep({"replay", name, "--impl", OPSWEEP_LATE_FAULTS, "--kernel", "right"});
  return split(launches(project).at(0), ' ').at(0);
}

Json without_times(Json kernel) {
  kernel.erase("seconds");
  return kernel;
}

TEST_CASE("a fault that comes with other cases in flight is pinned on its own case") {
  const std::vector<std::pair<std::string, std::set<std::string>>> rows{
      {"wrong_once", {"special_value"}},
      {"crashes", {"crash"}},
      {"hangs", {"timeout"}},
      {"wrong_then_crashes", {"special_value", "crash"}}};
  for (const auto& [kernel, causes] : rows) {
    const Project project;
    const Outcome outcome = sweep(project, kernel, "6");
    INFO(outcome.text);
    CHECK(outcome.code == 1);
    CHECK(outcome.kernel(kernel)["cases"] == 50);
    REQUIRE(outcome.causes(kernel) == causes);
    const Words log = launches(project);
    for (const Json& finding : outcome.kernel(kernel)["findings"]) {
      const std::string guilty =
          hash_of(finding["case"]) + " " + finding["cause"].get<std::string>();
      CHECK(std::count(log.begin(), log.end(), guilty) > 0);
      CHECK(finding["count"] == 1);
    }
  }
}

TEST_CASE("a launcher gets the same calls in the same order, whatever the number of jobs") {
  for (const std::string kernel : {"right", "wrong_once", "idle_once", "wrong_then_crashes"}) {
    for (const char* reruns : {"0", "1"}) {
      const Project alone;
      const Project helped;
      const Outcome serial = sweep(alone, kernel, "1", {"--reruns", reruns});
      const Outcome pipelined = sweep(helped, kernel, "6", {"--reruns", reruns});
      INFO(serial.text << pipelined.text);
      CHECK(serial.code == (kernel == "right" ? 0 : 1));
      CHECK(launches(alone) == launches(helped));
      CHECK(without_times(serial.kernel(kernel)) == without_times(pipelined.kernel(kernel)));
    }
  }
}

TEST_CASE("later cases are launched before a wrong one is looked into") {
  const Project project;
  sweep(project, "wrong_once", "6");
  const Words log = launches(project);
  REQUIRE(log.size() > 40);
  const std::string guilty = split(log[34], ' ').at(0);
  CHECK_FALSE(log[36].starts_with(guilty));
  CHECK(std::count(log.begin() + 37, log.end(), guilty + " fine") > 0);
}

TEST_CASE("helpers that ask the worker for a sum's depth come to the same results") {
  const auto sums = [](const char* jobs) {
    const Project project;
    const Outcome outcome = project.opsweep(
        {"run", "sum", "--dtype", "f32", "--seed", "5", "--cases", "50", "--jobs", jobs});
    INFO(outcome.text);
    REQUIRE(outcome.code == 0);
    const Json& kernel = outcome.results["kernels"].at(0);
    CHECK(has(kernel.dump(), "depth"));
    CHECK(kernel["seconds"]["generate"] > 0);
    CHECK(kernel["seconds"]["check"] > 0);
    return without_times(kernel);
  };
  CHECK(sums("1") == sums("6"));
}

}  // namespace
}  // namespace opsweep::test::pipeline_test
