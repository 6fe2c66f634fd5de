// --sanitize against a script that stands in for compute-sanitizer, around workers on the
// simulator.
#include "tests/support/bench.hpp"
#include "tests/support/posed_gpu.hpp"

namespace opsweep::test::sanitizer_test {
namespace {

// Like the real tool, it exits with 0 on findings unless it is given --error-exitcode.
constexpr const char* mock = R"sh(#!/bin/sh
code=0
while [ "${1#--}" != "$1" ]; do
  case $1 in --tool) tool=$2 ;; --log-file) log=$2 ;; --error-exitcode) code=$2 ;; esac
  [ "$1" != --suppressions ] || suppressions=$2
  shift 2
done
say() { printf '========= %s\n' "$@" >>"$log"; }
clean() {
  [ "$tool" = racecheck ] || { say 'ERROR SUMMARY: 0 errors' && exit; }
  say 'RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)' && exit
}
echo "$tool" >>"$0.tools"
say COMPUTE-SANITIZER
)sh";

struct Sanitized {
  Scratch folder;
  KernelResult result;

  explicit Sanitized(const std::string& behaviour) {
    Bench bench({faults_plugin});
    bench.device.sanitizer = folder.write("compute-sanitizer", mock + behaviour);
    std::filesystem::permissions(bench.device.sanitizer, std::filesystem::perms::owner_all);
    result = bench.sweep("jax_40028_ok", 8);
  }
};

TEST_CASE("a kernel passes once each of the four tools has vouched for it") {
  const Sanitized run("\"$@\"; clean");
  INFO(run.result.reason.text());
  CHECK(run.result.status == Status::pass);
  CHECK(read_file(run.folder / "compute-sanitizer.tools") ==
        "memcheck\nsynccheck\nracecheck\ninitcheck\n");
}

TEST_CASE("a tool's report becomes a finding with its lines and a case") {
  const Sanitized run(R"sh("$@"
    [ "$tool" = racecheck ] || clean
    say 'Error: Race reported between Write access at sum(float *)+0x70 in tree.cu:12' \
      '    and Read access at sum(float *)+0xb0 in tree.cu:15 [8 hazards]' \
      'RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)'
    exit "$code")sh");
  CHECK(run.result.status == Status::fail);
  REQUIRE(run.result.findings.size() == 1);
  const Finding& finding = run.result.findings[0];
  CHECK(finding.cause == Cause::race);
  CHECK(finding.sanitizer == "racecheck");
  CHECK(finding.source == "tree.cu:12 in sum");
  CHECK(finding.other_source == "tree.cu:15");
  CHECK(finding.case_name.starts_with("mod/f32/"));
}

TEST_CASE("a tool that failed is no clean run") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"\"$@\"", "it wrote no summary"},
      {"\"$@\"; (clean); exit 9", "exit code 9"},
      {"clean", "did not load"},
      {"say 'Error: Device not supported'; \"$@\"; clean", "Device not supported"}};
  for (const auto& [behaviour, reason] : rows) {
    const KernelResult result = Sanitized(behaviour).result;
    INFO(behaviour << ": " << result.reason.text());
    CHECK(result.status == Status::error);
    CHECK(result.reason_code == Reason::sanitizer_failed);
    CHECK(has(result.reason.text(), reason));
  }
}

// The simulator holds accesses to allocations, as memcheck does, and knows what was never written,
// as initcheck does. This passes on what it prints, in the tool's words.
constexpr const char* reports_simulator = R"sh("$@" 2>"$0.$$"
  case $tool in
    memcheck) kind=out_of_bounds heading='Invalid __global__ read of size 4 bytes' ;;
    initcheck) kind=uninitialized_read heading='Uninitialized __global__ memory read of size 4 bytes' ;;
    *) clean ;;
  esac
  grep -q "simulator: $kind" "$0.$$" || clean
  ! grep -qs "<kind>$tool</kind>" "$suppressions" || clean
  say "$heading" '    at add(float *)+0x70 in add.cu:5' 'ERROR SUMMARY: 1 error'
  exit "$code")sh";

struct WithTool : Project {
  explicit WithTool(const std::string& behaviour = reports_simulator) {
    std::filesystem::permissions(write("tools/compute-sanitizer", mock + behaviour),
                                 std::filesystem::perms::owner_all);
  }
};

std::set<std::string> tools_that_report(const Outcome& outcome, const std::string& kernel) {
  std::set<std::string> tools;
  for (const Json& finding : outcome.kernel(kernel)["findings"])
    tools.insert(finding.value("sanitizer", "none"));
  return tools;
}

TEST_CASE("memcheck sees a read of one element past a tensor, and initcheck a read of an output") {
  const std::vector<std::pair<std::string, std::set<std::string>>> rows{
      {"reads_past", {"memcheck"}}, {"reads_output", {"initcheck"}}, {"reads_within", {}}};
  for (const auto& [kernel, tools] : rows) {
    CHECK(sweep_posed(WithTool(), kernel, "--cases 40").code == 0);
    const Outcome outcome = sweep_posed(WithTool(), kernel, "--cases 40 --sanitize");
    INFO(outcome.text);
    CHECK(outcome.code == (tools.empty() ? 0 : 1));
    CHECK(tools_that_report(outcome, kernel) == tools);
  }
}

TEST_CASE("the tensors of a repeated case are filled in full, and end where they should") {
  const auto code_of = [](const std::string& kernel) {
    return posed(WithTool(), gpu_pose,
                 "replay add/f32/dense/5@repeat=3 --sanitize --impl " + gpu_faults + " --kernel " +
                     kernel)
        .code;
  };
  CHECK(code_of("reads_within") == 0);
  CHECK(code_of("reads_past") == 1);
}

TEST_CASE("the tool gets the GPU to itself in exclusive-process mode") {
  const WithTool project;
  const std::string pose = gpu_pose + ",exclusive=" + project / "gpu";
  const Outcome outcome = sweep_posed(project, "reads_within",
                                      "--kernel reads_past --cases 8 --jobs 2 --sanitize", pose);
  INFO(outcome.text);
  CHECK(outcome.kernel("reads_within")["status"] == "pass");
  CHECK(outcome.kernel("reads_past")["findings"].at(0)["shrunk_elements"] == 1);

  // The pose does refuse a second process.
  const Outcome busy = project.shell("OPSWEEP_SIM_POSE=" + shell_word(pose) + " flock gpu.0 " +
                                     shell_word(OPSWEEP_PROGRAM) + " run add --device sim");
  CHECK(busy.code == 3);
  CHECK(has(busy.text, "cudaErrorDevicesUnavailable"));
}

TEST_CASE("a run under the tool is made again if the tool or its worker is killed") {
  for (const std::string killed : {"kill -KILL $$", "\"$@\" & kill -KILL $!; wait; exit 9"}) {
    const Sanitized run("if mkdir \"$0.once\" 2>/dev/null; then " + killed + "; fi; \"$@\"; clean");
    INFO(run.result.reason.text());
    CHECK(run.result.status == Status::pass);
    CHECK(read_file(run.folder / "compute-sanitizer.tools").starts_with("memcheck\nmemcheck\n"));
  }
}

TEST_CASE("suppressions reach the tool and the replay command, and a bad file is refused") {
  const WithTool project;
  project.write(
      "known.xml",
      "<ComputeSanitizerOutput><record><kind>initcheck</kind></record></ComputeSanitizerOutput>");
  const std::string flags = "--cases 8 --sanitize --suppressions known.xml";
  const Outcome outcome = sweep_posed(project, "reads_output", "--kernel reads_past " + flags);
  INFO(outcome.text);
  CHECK(outcome.kernel("reads_output")["status"] == "pass");
  const std::string replay = outcome.kernel("reads_past")["findings"].at(0)["replay"];
  CHECK(has(replay, "--sanitize --suppressions known.xml"));
  CHECK(project.shell("export PATH=$PWD/tools:$PATH OPSWEEP_SIM_POSE=" + gpu_pose + "; " + replay)
            .code == 1);

  project.write("valgrind.supp", "{ Memcheck:Leak }");
  const std::vector<std::pair<std::string, std::string>> rows{
      {"--suppressions known.xml", "needs --sanitize"},
      {"--sanitize --suppressions gone.xml", "cannot read 'gone.xml'"},
      {"--sanitize --suppressions valgrind.supp", "is no suppression file"}};
  for (const auto& [words, complaint] : rows) {
    const Outcome refused = sweep_posed(project, "reads_within", words);
    CHECK(refused.code == 2);
    CHECK(has(refused.text, complaint));
  }
}

TEST_CASE("a tool that is missing is no verdict") {
  const Scratch folder;
  const std::string tool = folder.write("cuda/compute-sanitizer", "");
  const auto find = [&] { return find_sanitizer(folder / "bin", folder / "cuda/nvcc"); };
  CHECK(has(message_of<NoVerdict>(find), "neither in PATH nor beside nvcc"));
  std::filesystem::permissions(tool, std::filesystem::perms::owner_all);
  CHECK(find() == tool);
}

}  // namespace
}  // namespace opsweep::test::sanitizer_test
