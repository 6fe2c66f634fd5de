#include "tests/support/bench.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::flaky_test {
namespace {

Outcome flaky(const Project& project, const std::string& kernel, Words more = {}) {
  more.insert(more.begin(), {"flaky", "--impl", faults_plugin, "--kernel", kernel, "--seed", "1"});
  return project.opsweep(more);
}

TEST_CASE("reruns of one case tell the four behaviours apart") {
  const std::vector<std::tuple<std::string, std::string, std::string>> rows{
      {"reuses_buffer_ok", "bit_stable", "pass"},
      {"flash_attention_414_ok", "varies", "pass"},
      {"lockstep", "flaky", "flaky"},
      {"fails_at_random", "flaky", "flaky"},
      {"mxnet_9844", "always_fails", "fail"}};
  for (const auto& [name, behaviour, status] : rows) {
    const Project project;
    const Outcome outcome = flaky(project, name);
    INFO(outcome.text);
    const Json& kernel = outcome.kernel(name);
    CHECK(kernel["status"] == status);
    CHECK(outcome.code == (status == "pass" ? 0 : 1));
    CHECK(kernel["rates"].at(0)["over"] == "seeds");
    CHECK(kernel["rates"].at(0)["runs"] == 200);
    CHECK(kernel["rates"].at(1)["runs"] == 200);
    CHECK(kernel["rates"].at(1)["behaviour"] == behaviour);
    CHECK(has(outcome.text, "are not those of hardware"));
    CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  }
}

TEST_CASE("clean runs say what rate they rule out") {
  const Outcome outcome = flaky(Project(), "jax_40028_ok", {"--runs", "100"});
  CHECK(has(outcome.text, "0 of 100 failed, which rules out a rate above 3.62%"));
}

TEST_CASE("a named case's rate is measured, and a fault that shows only sometimes replays") {
  const Project project;
  const Outcome outcome =
      flaky(project, "fails_at_random", {"add/f32/dense/1@shape0=100", "--runs", "2000"});
  INFO(outcome.text);
  const Json& kernel = outcome.kernel("fails_at_random");
  // It fails one run in four, and 150 is over seven standard deviations.
  CHECK(std::abs(kernel["rates"].at(1)["failures"].get<int>() - 500) < 150);
  const Json& finding = kernel["findings"].at(0);
  CHECK(finding["shrunk_elements"] >= 33);
  CHECK(finding["shrunk_elements"] <= 100);
  for (int i = 0; i < 10; ++i) CHECK(project.shell(finding["replay"]).code == 1);
}

TEST_CASE("flaky refuses what it cannot measure") {
  const Project project;
  CHECK(flaky(project, "lockstep", {"--runs", "0"}).code == 2);
  CHECK(flaky(project, "lockstep", {"add_grad/f32/dense/1", "--shape", "3"}).code == 2);
  CHECK(flaky(project, "lockstep", {"mod/f32/dense/1"}).code == 3);
}

TEST_CASE("with no checker to see it, a fault that needs a non-blocking stream is blamed on that") {
  Bench bench({faults_plugin});
  bench.device.info.kind = DeviceKind::cuda;
  const KernelResult blamed = bench.sweep("fails_if_nonblocking", 60);
  REQUIRE(blamed.findings.size() == 1);
  CHECK(blamed.findings[0].cause == Cause::wrong_stream);
  CHECK(bench.sweep("cudnn_frontend_483_ok", 60).status == Status::pass);
}

TEST_CASE("a seed from a GPU replays on the simulator, with a line that says what differs") {
  const Project project;
  const Outcome found = project.sweep("ik_llama_2502");
  const Json& finding = found.kernel("ik_llama_2502")["findings"].at(0);
  CHECK_FALSE(has(project.shell(finding["replay"]).text, "stand in"));

  Json seed = Json::parse(read_file(project / finding["seed_file"]));
  seed["device"] = {{"kind", "cuda"}, {"name", "NVIDIA A10"}, {"arch", "sm_86"}};
  project.write(finding["seed_file"], seed.dump());
  const Outcome replayed = project.shell(finding["replay"]);
  INFO(replayed.text);
  CHECK(replayed.causes("ik_llama_2502") == std::set<std::string>{"race"});
  CHECK(has(replayed.text, "the simulator (sm_80), not NVIDIA A10 (sm_86)"));
  CHECK(has(replayed.text, "simulated schedules stand in for the GPU's"));
}

}  // namespace
}  // namespace opsweep::test::flaky_test
