// What crashes cost where each worker needs a CUDA context, on the simulator posing as a GPU.
#include "tests/support/nightly.hpp"
#include "tests/support/posed_gpu.hpp"

namespace opsweep::test::contexts_test {
namespace {

std::int64_t starts_in(const Project& project) {
  return std::ranges::count(read_file(project / "starts"), '\n');
}

TEST_CASE("cases like those that crashed are left out, and are not counted as run") {
  const Project all;
  const Json every = sweep_posed(all, "misaligned", "--cases 500", "").kernel("misaligned");
  CHECK(every["cases"] == 500);
  CHECK_FALSE(every.contains("reason_code"));

  const Project project;
  const Outcome outcome = sweep_posed(project, "misaligned", "--cases 500");
  INFO(outcome.text);
  const Json& kernel = outcome.kernel("misaligned");
  CHECK(outcome.causes("misaligned") == std::set<std::string>{"misaligned"});
  CHECK(kernel["reason_code"] == "keeps_crashing");
  const int left_out = std::stoi(kernel["reason"].get<std::string>());
  CHECK(kernel["cases"].get<int>() + left_out >= 500);
  CHECK(kernel["cases"] < 500);
  // None that would have run to its end was left out.
  CHECK(kernel["judged"] == every["judged"]);
  CHECK(2 * starts_in(project) < starts_in(all));
  CHECK(project.shell(kernel["findings"].at(0)["replay"]).code == 1);
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
}

TEST_CASE("a known crash hides no other fault, and the same cases run for any jobs") {
  std::set<Json> seen;
  for (const std::string jobs : {"1", "4"}) {
    const Project project;
    const Outcome outcome = sweep_posed(project, "misaligned_and_wrong", "--jobs " + jobs);
    CHECK(outcome.causes("misaligned_and_wrong").contains("misaligned"));
    CHECK(outcome.causes("misaligned_and_wrong").contains("wrong_value"));
    seen.insert(substance(project, outcome));
  }
  CHECK(seen.size() == 1);
}

TEST_CASE("a kernel whose crashes are frequent and follow no pattern is stopped early") {
  const Outcome outcome = sweep_posed(Project(), "crashes_in_turn", "--kernel reads_within");
  INFO(outcome.text);
  const Json& kernel = outcome.kernel("crashes_in_turn");
  CHECK(outcome.causes("crashes_in_turn") == std::set<std::string>{"crash"});
  CHECK(kernel["reason_code"] == "keeps_crashing");
  CHECK(kernel["cases"] < 200);
  CHECK(outcome.kernel("reads_within")["status"] == "pass");
  CHECK(outcome.kernel("reads_within")["cases"] == 200);
}

}  // namespace
}  // namespace opsweep::test::contexts_test
