// Architectures, register limits, dependent launches and graphs, as a user meets them.
#include "core/text.hpp"
#include "harness/system/stopwatch.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::launches_test {
namespace {

using Causes = std::set<std::string>;

const std::string built = OPSWEEP_LAUNCH_FAULTS;
const std::string source = source_root / "tests/product/launch_faults.cu";

Outcome on(const Project& project, const std::string& device, const std::string& words) {
  return project.shell(shell_word(OPSWEEP_PROGRAM) + " " + words + " --device " + device);
}

Outcome sweep_on(const Project& project, const std::string& device, const std::string& kernels,
                 const std::string& impl = built, const std::string& more = "") {
  return on(project, device,
            "run --seed 1 --cases 60 --kernel '" + kernels + "' --impl " + shell_word(impl) + more);
}

const Json& finding_of(const Outcome& outcome, const std::string& kernel) {
  return outcome.kernel(kernel).at("findings").at(0);
}

}  // namespace

TEST_CASE("a block that ptxas leaves too few registers for is refused") {
  const Project project;
  const Outcome outcome = sweep_on(project, "sim", "many_registers*");
  INFO(outcome.text);
  CHECK(outcome.results["device"]["arch"] == "sm_80");
  CHECK(outcome.causes("many_registers") == Causes{"launch_error"});
  CHECK(has(outcome.text, "registers a thread on sm_80"));
  CHECK(has(outcome.text, "cudaErrorLaunchOutOfResources"));
  CHECK(outcome.kernel("many_registers_ok")["status"] == "pass");
}

TEST_CASE("plain sim follows the code, and an older architecture names what it cannot run") {
  const Project project;
  const std::string flags = " --nvcc-flag=-arch=compute_90 --nvcc-flag=-maxrregcount=64";
  const Outcome outcome = sweep_on(project, "sim", "many_registers", source, flags);
  INFO(outcome.text);
  CHECK(has(outcome.text, "on the simulator (sm_90)"));
  CHECK(outcome.code == 0);  // since ptxas is given the same limit

  const Outcome older = sweep_on(project, "sim:sm_89", "many_registers", source, flags);
  CHECK(older.code == 3);
  CHECK(older.kernel("many_registers")["reason_code"] == "missing_arch");
  CHECK(has(older.text, "compute_90"));

  for (const char* command : {"run", "doctor"}) {
    const Outcome unknown = on(project, "sim:sm_86", command);
    CHECK(unknown.code == 2);
    CHECK(has(unknown.text, "no architecture 'sm_86'; choose one of sim:sm_80, sim:sm_89"));
    CHECK(has(on(project, "sim:80", command).text, "no architecture '80'"));
  }
}

TEST_CASE("a dependent launch fails on sm_90 alone, and its seed file replays there") {
  const Project project;
  CHECK(sweep_on(project, "sim:sm_89", "early_launch*").code == 0);
  const Outcome outcome = sweep_on(project, "sim:sm_90", "early_launch*");
  INFO(outcome.text);
  CHECK(outcome.kernel("early_launch_ok")["status"] == "pass");
  REQUIRE(outcome.causes("early_launch") == Causes{"race"});
  const Json& finding = finding_of(outcome, "early_launch");
  CHECK(has(finding["source"], "in faults::finish<false>"));
  CHECK(has(finding["other_source"], "launch_faults.cu:"));
  CHECK(project.shell(finding["replay"]).code == 1);

  const std::string replay = "replay seeds --kernel early_launch --impl " + shell_word(built);
  CHECK(on(project, "sim", replay).code == 1);
  CHECK(on(project, "sim:sm_80", replay).code == 0);

  // With a seed file of sm_80 beside it, each is replayed on its own architecture.
  sweep_on(project, "sim", "uncapturable");
  const Outcome mixed = on(project, "sim", replay + " --kernel early_launch_ok");
  CHECK(mixed.code == 1);
  CHECK(has(mixed.text, "1 case on the simulator (sm_80)"));
  CHECK(has(mixed.text, "1 case on the simulator (sm_90)"));
}

TEST_CASE("a policy may ask for one of the simulator's architectures") {
  const Project project;
  REQUIRE(sweep_on(project, "sim:sm_90", "early_launch_ok").code == 0);
  const auto gate = [&](const std::string& devices) {
    project.write("policy.json", R"({"min_cases": 1, "devices": [)" + devices + "]}");
    return project.opsweep({"gate", "opsweep-out", "--policy", "policy.json"}).code;
  };
  CHECK(gate(R"("sim")") == 0);
  CHECK(gate(R"("sim:sm_90")") == 0);
  CHECK(gate(R"("sim:sm_90", "sim:sm_80")") == 1);
  CHECK(gate(R"("sm_90")") == 1);
  CHECK(gate(R"("sim:sm_86")") == 2);
}

TEST_CASE("graph_safe finds what a replay gets wrong, and what cannot be captured") {
  const Project project;
  const Outcome frozen = sweep_on(project, "sim", "frozen_argument*");
  INFO(frozen.text);
  CHECK(frozen.kernel("frozen_argument_ok")["status"] == "pass");
  REQUIRE(frozen.causes("frozen_argument") == Causes{"unwritten_output"});
  CHECK(has(finding_of(frozen, "frozen_argument")["tensors"], "in a CUDA graph"));
  CHECK(schema_errors("seed.schema.json", project.seed_files().at(0)).empty());
  CHECK(project.shell(finding_of(frozen, "frozen_argument")["replay"]).code == 1);

  const Outcome refused = sweep_on(project, "sim", "uncapturable*");
  INFO(refused.text);
  CHECK(refused.kernel("uncapturable_ok")["status"] == "pass");
  CHECK(has(finding_of(refused, "uncapturable")["message"],
            "cannot be captured in a CUDA graph: cudaMalloc was called"));
}

TEST_CASE("a replay that hangs is found by the step budget, and not by the clock") {
  const Project project;
  const Stopwatch clock;
  const Outcome outcome = sweep_on(project, "sim", "replay_hangs", built, " --timeout 10m");
  INFO(outcome.text);
  CHECK(outcome.causes("replay_hangs") == Causes{"timeout"});
  CHECK(clock.seconds() < 300);
}

}  // namespace opsweep::test::launches_test
